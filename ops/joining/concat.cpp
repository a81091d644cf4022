#include "ops/joining/concat.h"

#include <ndrt/ops/joining.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/copy/cast.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/joining/families.h"
#include "ops/joining/stretch.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/layout.h"
#include "runtime/internal/tile.h"

namespace ndrt {
namespace detail {
namespace {

/// For parts of one dense column each. With a constant count, the compiler can use shuffles.
template <int Count, class Word>
void interleave(const JoinedParts& joined, std::int64_t begin, std::int64_t end) {
  const Word* from[Count];
  for (int k = 0; k < Count; ++k) from[k] = static_cast<const Word*>(joined.parts[k].data);
  auto* to = reinterpret_cast<Word*>(joined.out);
#pragma omp simd
  for (std::int64_t row = begin; row < end; ++row) {
    for (int k = 0; k < Count; ++k) to[row * Count + k] = from[k][row];
  }
}

/// Copies a rectangle of the result, one part at a time. `out` stands for the start of its first row.
template <class Word>
void join_rectangle(const JoinedParts& joined, Word* out, std::int64_t first_row, std::int64_t rows,
                    std::int64_t begin, std::int64_t end) {
  const std::span parts = joined.parts;
  const std::int64_t pitch = joined.pitch;
  for (auto part = std::ranges::upper_bound(parts, begin, {}, &JoinedPart::end); begin < end; ++part) {
    const auto [data, part_end, row_stride, column_stride] = *part;
    const std::int64_t skipped = begin - (part == parts.begin() ? 0 : part[-1].end);
    const std::int64_t count = std::min(end, part_end) - begin;
    const Word* from = static_cast<const Word*>(data) + first_row * row_stride + skipped * column_stride;
    Word* to = out + begin;
    if (count == 1) {
      for (std::int64_t row = 0; row < rows; ++row) to[row * pitch] = from[row * row_stride];
    } else {
      for (std::int64_t row = 0; row < rows; ++row)
        copy_stretch(to + row * pitch, from + row * row_stride, column_stride, count);
    }
    begin += count;
  }
}

template <class Word>
void join_on_cpu(const JoinedParts& joined) {
  constexpr std::int64_t kBlockElements = 16384 / sizeof(Word);
  constexpr std::int64_t kLongStretch = 256 / sizeof(Word);
  const std::int64_t width = joined.parts.back().end;
  const auto is_dense = [](const JoinedPart& part) { return part.row_stride == 1; };
  if (width > 1 && width <= 4 && width == joined.pitch && width == std::ssize(joined.parts) &&
      std::ranges::all_of(joined.parts, is_dense)) {
    const auto run = width == 2 ? interleave<2, Word> : width == 3 ? interleave<3, Word> : interleave<4, Word>;
    return parallel_for(joined.rows, grain_for(width),
                        [&](std::int64_t begin, std::int64_t end) { run(joined, begin, end); });
  }
  // Short stretches are copied for a block of rows at a time, which stays in the cache until every part has
  // written. If it is small, it is put together on the stack, since one long memcpy does not read its destination
  // first. That gains nothing on AMD's CPUs.
  const bool are_short = width < kLongStretch * std::ssize(joined.parts);
  const bool is_staged = (are_short ? 16 : 2) * width <= kBlockElements && width == joined.pitch && !is_amd_cpu();
  const std::int64_t most_rows = is_staged ? kBlockElements / width : are_short ? 32 : 1;
  parallel_for(joined.rows * width, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    alignas(64) Word block[kBlockElements];
    for (std::int64_t row = begin / width, column = begin % width; begin < end; column = 0) {
      const std::int64_t columns = std::min(width - column, end - begin);
      const std::int64_t rows = columns < width ? 1 : std::min(most_rows, (end - begin) / width);
      Word* out = reinterpret_cast<Word*>(joined.out) + row * joined.pitch;
      join_rectangle(joined, is_staged ? block : out, row, rows, column, column + columns);
      if (is_staged) copy_bytes(out + column, block + column, rows * columns * std::int64_t{sizeof(Word)});
      begin += rows * columns;
      row += rows;
    }
  });
}

/// The one stride that walks the axes from `begin` up to `end` in row-major order, if there is one.
std::optional<std::int64_t> common_stride(const ArrayView& view, int begin, int end) {
  std::int64_t stride = 1;
  std::int64_t inner = 1;
  for (int axis = end; axis-- > begin;) {
    if (view.shape()[axis] == 1) continue;
    if (inner == 1) stride = view.strides()[axis];
    if (view.strides()[axis] != stride * inner) return {};
    inner *= view.shape()[axis];
  }
  return stride;
}

/// Writes the inputs one after the other along an axis, which with `is_new` they lack.
class Joiner {
 public:
  Joiner(const KernelCall& call, std::int64_t axis, bool is_new)
      : call_(call), out_(call.output()), axis_(normalize_axis(axis, out_.ndim())), is_new_(is_new) {}

  void run() {
    if (out_.size() == 0) return;
    rows_ = AroundAxis(out_.shape(), axis_).outer;
    parts_.reserve(call_.num_inputs());
    std::byte* next = address(out_);
    for (std::size_t i = 0; i < call_.num_inputs(); ++i) {
      const ArrayView& part = call_.input(i);
      if (part.size() == 0) continue;
      const bool lacks_axis = is_new_ || part.ndim() == 0;
      if (!try_adding(part, next)) {
        flush();
        Shape strides = out_.strides();
        if (lacks_axis) strides.erase(strides.begin() + axis_);
        copy_checked(call_, ArrayView(next, out_.dtype(), part.shape(), strides), part);
      }
      next += (lacks_axis ? 1 : part.shape()[axis_]) * out_.strides()[axis_] * itemsize(out_.dtype());
    }
    flush();
  }

 private:
  /// Returns false for a part that the strided copy must take.
  bool try_adding(const ArrayView& part, std::byte* place) {
    constexpr std::int64_t kLeastForTiles = 1 << 14;
    if (part.dtype() != out_.dtype() || !out_.is_dense()) return false;
    const auto row_stride = common_stride(part, 0, axis_);
    const auto column_stride = common_stride(part, axis_, part.ndim());
    if (!row_stride || !column_stride) return false;
    if (rows_ > 1 && std::abs(*column_stride) > std::max<std::int64_t>(std::abs(*row_stride), 1) &&
        part.size() >= kLeastForTiles)
      return false;
    if (call_.context().is_gpu()) {
      if (std::max({out_.size(), std::abs(*row_stride), std::abs(*column_stride)}) >= kMostJoinedElements)
        return false;
      if (parts_.size() == kMostJoinedOnGpu) flush();
    }
    if (parts_.empty()) first_ = place;
    parts_.push_back({address(part), (parts_.empty() ? 0 : parts_.back().end) + part.size() / rows_, *row_stride,
                      *column_stride});
    return true;
  }

  void flush() {
    if (parts_.empty()) return;
    const JoinedParts joined{parts_, first_, out_.dtype(), rows_, out_.size() / rows_};
    if (!call_.context().is_gpu()) visit_word(out_.dtype(), [&]<class Word>(Word) { join_on_cpu<Word>(joined); });
#if NDRT_WITH_CUDA
    if (call_.context().is_gpu()) join_on_gpu(call_.stream(), joined);
#endif
    parts_.clear();
  }

  const KernelCall& call_;
  const ArrayView& out_;
  int axis_;
  bool is_new_;
  std::int64_t rows_ = 1;
  std::vector<JoinedPart> parts_;
  std::byte* first_ = nullptr;  ///< Where the first of `parts_` goes.
};

/// Declares the result, in the dtype to which all inputs promote.
void declare_joined(Inference& call, const Shape& shape) {
  DType dtype = call.input(0).dtype();
  for (std::size_t i = 1; i < call.num_inputs(); ++i) dtype = promote(dtype, call.input(i).dtype());
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    if (needs_check(call.input(i), dtype)) call.require_dense(i);
  }
  call.output(shape, dtype);
}

struct ConcatOptions {
  std::int64_t dim = 1;
};

/// A 0-d array counts as a vector of one element, which is what MXNet would have in its place.
Shape joined_shape(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

void infer_concat(Inference& call) {
  Shape shape = joined_shape(call.input(0).shape());
  const int axis = normalize_axis(call.options<ConcatOptions>().dim, static_cast<int>(shape.size()));
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    const Shape other = joined_shape(call.input(i).shape());
    const std::int64_t before = shape[axis];
    if (other.size() == shape.size()) shape[axis] = other[axis];
    if (other != shape) {
      fail(ErrorKind::value, "array {} has shape {}, which does not go with {} along axis {}", i,
           call.input(i).shape(), call.input(0).shape(), axis);
    }
    shape[axis] += before;
    checked_size(shape);  // At each step, since the extents of many broadcasts could add up past 64 bits.
  }
  declare_joined(call, shape);
}

void concat_kernel(const KernelCall& call) { Joiner(call, call.options<ConcatOptions>().dim, false).run(); }

void concat_gradient(Backward& call) {
  const int axis = normalize_axis(call.options<ConcatOptions>().dim, call.output_grad().ndim());
  std::int64_t end = 0;
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    const std::int64_t begin = std::exchange(end, end + joined_shape(call.input_shape(i))[axis]);
    if (call.needs_grad(i))
      call.set_grad(i, reshape_exactly(narrow(call.output_grad(), axis, begin, end), call.input_shape(i)));
  }
}

constexpr OpDef kConcat = {
    .name = "concat",
    .aliases = {"Concat"},
    .doc = "Joins arrays along an existing axis. A 0-d array counts as a vector of one element.",
    .inputs = {{.name = "data", .variadic = true}},
    .options = describe_options<ConcatOptions>(field<&ConcatOptions::dim>("dim", "The axis.")),
    .infer = infer_concat,
    .cpu = concat_kernel,
    .gpu = concat_kernel,
    .gradient = concat_gradient,
};

void infer_stack(Inference& call) {
  Shape shape = call.input(0).shape();
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    if (call.input(i).shape() != shape) {
      fail(ErrorKind::value, "expected arrays of one shape, got {} and {}", shape, call.input(i).shape());
    }
  }
  const int axis = normalize_axis(call.options<std::int64_t>(), call.input(0).ndim() + 1);
  shape.insert(shape.begin() + axis, static_cast<std::int64_t>(call.num_inputs()));
  declare_joined(call, shape);
}

void stack_kernel(const KernelCall& call) { Joiner(call, call.options<std::int64_t>(), true).run(); }

void stack_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  std::vector<Index> subscript(normalize_axis(call.options<std::int64_t>(), grad.ndim()) + 1, Slice{});
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    subscript.back() = i;
    if (call.needs_grad(i)) call.set_grad(i, view_at(grad, subscript));
  }
}

constexpr OpDef kStack = {
    .name = "stack",
    .doc = "Joins arrays of one shape along a new axis.",
    .inputs = {{.name = "data", .variadic = true}},
    .options = one_option<std::int64_t>("axis", "Its place in the result."),
    .infer = infer_stack,
    .cpu = stack_kernel,
    .gpu = stack_kernel,
    .gradient = stack_gradient,
};

}  // namespace

OpList concat_ops() { return {&kConcat, &kStack}; }

}  // namespace detail

NDArray concat(Arrays arrays, std::int64_t dim, const NDArray& out) {
  return call_op(detail::kConcat, arrays, detail::ConcatOptions{dim}, out);
}

NDArray stack(Arrays arrays, std::int64_t axis) { return call_op(detail::kStack, arrays, axis); }

}  // namespace ndrt
