// Arrays whose elements depend on their position.

#include "ops/creation/ranges.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cfloat>

#include "ops/core/families.h"
#include "ops/creation/new_array.h"
#include "ops/indexing/place.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void infer_progression(Inference& call) {
  const auto& terms = call.options<Progression>();
  if (terms.count > 0) {
    for (const double end : {terms.start, terms.last}) check_fits(view_of(Operand(end)), terms.dtype);
  }
  call.set_context(terms.context);
  call.output({checked_size({terms.count, terms.repeat})}, terms.dtype);
}

template <class T>
void write_progression(const Progression& terms, T* out, std::int64_t begin, std::int64_t end) {
  constexpr int kBlock = 1 << 16;
  for (; terms.repeat == 1 && begin + 1 < end; begin = smaller(begin + kBlock, end - 1)) {
    // Few CPUs have vectors that turn an int64 into a double.
    const auto count = static_cast<int>(smaller<std::int64_t>(kBlock, end - 1 - begin));
    vectorized([terms, to = out + begin, first = static_cast<double>(begin), count] {
      const Progression own = terms;
      for (int i = 0, size = count; i < size; ++i) to[i] = convert<T>(own.at(first + i));
    });
  }
  for (; begin < end; ++begin) out[begin] = convert<T>(terms.element(begin));
}

void run_progression_on_cpu(const KernelCall& call) {
  visit_domain<Domain::any>(call.output().dtype(), [&]<class T>(T) {
    parallel_for(call.output().size(), grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      write_progression(call.options<Progression>(), call.output().data<T>(), begin, end);
    });
  });
}

constexpr OpDef kProgression = {
    .name = "progression",
    .options = describe_options<Progression>(),
    .infer = infer_progression,
    .cpu = run_progression_on_cpu,
    .gpu = NDRT_IF_CUDA(run_progression_on_gpu),
    .dense_outputs = true,
    .error_name = "arange",
};

struct Placement {
  Context context = Context::current();
  DType dtype = DType::float32;
};

template <class Options, class... Fields>
constexpr OptionsDef describe_placed(const Fields&... fields) {
  return describe_options<Options>(fields..., field<&Placement::context, Options>("ctx", "The result's context."),
                                   field<&Placement::dtype, Options>("dtype", "The result's dtype."));
}

/// The record of an op without inputs, whose options work out its shape.
template <class Options, NDArray (*Make)(const Options&), class... Fields>
constexpr OpDef range_op(const char* name, const char* alias, const char* doc, const Fields&... fields) {
  return {.name = name,
          .aliases = {alias},
          .doc = doc,
          .options = describe_placed<Options>(fields...),
          .forward = [](const Forward& call) { return std::vector{Make(call.options<Options>())}; }};
}

struct Arange : Placement {
  double start = 0;
  std::optional<double> stop;
  double step = 1;
  std::int64_t repeat = 1;
};

/// The dtype must hold each term of a range of whole numbers, so check two at either end. A huge step
/// marks a range of measures, which may be rounded.
void check_counts_exactly(double start, double step, double count, DType dtype) {
  if (std::trunc(start) != start || std::trunc(step) != step || std::abs(step) >= 0x1p24) return;
  if (std::abs(start) >= 0x1p62 || std::abs(step * count) >= 0x1p62) return;
  for (const double term : {0.0, 1.0, count - 2, count - 1}) {
    if (term < 0 || term >= count) continue;
    std::int64_t element = static_cast<std::int64_t>(start) + static_cast<std::int64_t>(term * step);
    check_fits(ArrayView(&element, DType::int64, Shape{}), dtype);
  }
}

NDArray make_arange(const Arange& options) {
  const double start = options.stop ? options.start : 0;
  const double count = std::max(std::ceil((options.stop.value_or(options.start) - start) / options.step), 0.0);
  if (options.step == 0 || !(count < 0x1p59) || options.repeat < 1) {
    fail(ErrorKind::value,
         "expected a finite range, a step other than 0 and a repeat above 0; got {} to {} by {}, and {}", start,
         options.stop.value_or(options.start), options.step, options.repeat);
  }
  if (!is_floating(options.dtype) &&
      std::max(std::abs(start), std::abs(options.stop.value_or(options.start))) >= 0x1p53)
    fail(ErrorKind::value,
         "the bounds are float64, which skips integers from 2^53 on; add an offset to a lower range");
  check_counts_exactly(start, options.step, count, options.dtype);
  return call_op(kProgression, {},
                 Progression{start, options.step, std::fma(count - 1, options.step, start),
                             static_cast<std::int64_t>(count), options.repeat, options.context, options.dtype});
}

constexpr OpDef kArange = range_op<Arange, make_arange>(
    "arange", "_arange", "Evenly spaced values from `start` up to, but not including, `stop`.",
    required(field<&Arange::start>("start", "The first value or, without `stop`, the end.")),
    field<&Arange::stop>("stop", "The end."), field<&Arange::step>("step", "The spacing."),
    field<&Arange::repeat>("repeat", "How often each value comes."));

struct Linspace : Placement {
  double start = 0;
  double stop = 1;
  std::int64_t num = 50;
  bool endpoint = true;
};

NDArray make_linspace(const Linspace& options) {
  if (options.num < 0) fail(ErrorKind::value, "expected a count of 0 or more, got {}", options.num);
  const bool ends_at_stop = options.endpoint && options.num > 1;
  const auto steps = static_cast<double>(std::max<std::int64_t>(options.num - (ends_at_stop ? 1 : 0), 1));
  // In halves, since the ends may be further apart than a double can say.
  const double step = std::clamp((options.stop / 2 - options.start / 2) / steps * 2, -DBL_MAX, DBL_MAX);
  return call_op(
      kProgression, {},
      Progression{options.start, step, ends_at_stop ? options.stop : std::fma(steps - 1, step, options.start),
                  options.num, 1, options.context, options.dtype});
}

constexpr OpDef kLinspace = range_op<Linspace, make_linspace>(
    "linspace", "_linspace", "`num` evenly spaced values from `start` to `stop`.",
    field<&Linspace::start>("start", "The first value."), field<&Linspace::stop>("stop", "The end."),
    field<&Linspace::num>("num", "How many values."),
    field<&Linspace::endpoint>("endpoint", "Whether `stop` is the last of them."));

struct Eye : Placement {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t k = 0;
};

void infer_eye(Inference& call) {
  const auto& options = call.options<Eye>();
  call.set_context(options.context);
  call.output({options.rows, options.columns == 0 ? options.rows : options.columns}, options.dtype);
}

void eye_kernel(const KernelCall& call) {
  const ArrayView& out = call.output();
  const std::int64_t rows = out.shape()[0];
  const std::int64_t columns = out.shape()[1];
  const std::int64_t first_row = -std::clamp(call.options<Eye>().k, -rows, std::int64_t{0});
  const std::int64_t first_column = std::clamp(call.options<Eye>().k, std::int64_t{0}, columns);
  const std::int64_t length = std::min(rows - first_row, columns - first_column);
  fill(call, out, 0);
  if (length == 0) return;
  std::byte* first = address(out) + (first_row * columns + first_column) * itemsize(out.dtype());
  fill(call, ArrayView(first, out.dtype(), {length}, {columns + 1}), 1);
}

constexpr OpDef kEye = {
    .name = "eye",
    .aliases = {"_eye"},
    .doc = "A matrix with ones on a diagonal.",
    .options = describe_placed<Eye>(required(field<&Eye::rows>("N", "The number of rows.")),
                                    field<&Eye::columns>("M", "The number of columns; N if 0."),
                                    field<&Eye::k>("k", "The diagonal: above the main one if positive.")),
    .infer = infer_eye,
    .cpu = eye_kernel,
    .gpu = eye_kernel,
    .dense_outputs = true,
};

struct OneHotInto : OneHotOptions {
  std::int64_t depth = 0;
};

void infer_one_hot(Inference& call) {
  const auto& options = call.options<OneHotInto>();
  if (options.depth < 1) fail(ErrorKind::value, "expected a depth of 1 or more, got {}", options.depth);
  for (const double value : {options.on_value, options.off_value})
    check_fits(view_of(Operand(value)), options.dtype);
  check_indices(call, 0, options.depth, IndexMode::strict);
  Shape shape = call.input(0).shape();
  shape.push_back(options.depth);
  call.output(shape, options.dtype);
}

void one_hot_kernel(const KernelCall& call) {
  const auto& options = call.options<OneHotInto>();
  const ArrayView& out = call.output();
  run_place(call, {out.shape(), out.ndim() - 1, 1, IndexMode::strict}, nullptr, options.on_value,
            options.off_value);
}

constexpr OpDef kOneHot = {
    .name = "one_hot",
    .doc = "Turns each index into a line that is `on_value` there, and `off_value` elsewhere.",
    .inputs = {{.name = "indices", .index = true, .dense = true}},
    .options = describe_options<OneHotInto>(
        required(field<&OneHotInto::depth>("depth", "The length of a line.")),
        field<&OneHotOptions::on_value, OneHotInto>("on_value", "The value at the index."),
        field<&OneHotOptions::off_value, OneHotInto>("off_value", "The value elsewhere."),
        field<&OneHotOptions::dtype, OneHotInto>("dtype", "The result's dtype.")),
    .infer = infer_one_hot,
    .cpu = one_hot_kernel,
    .gpu = one_hot_kernel,
    .constant = true,
    .dense_outputs = true,
};

}  // namespace

OpList ranges_ops() { return {&kArange, &kLinspace, &kEye, &kOneHot}; }

}  // namespace detail

NDArray arange(double stop, Context context, DType dtype) { return arange(0, stop, 1, context, dtype); }

NDArray arange(double start, double stop, double step, Context context, DType dtype) {
  return call_op(detail::kArange, {}, detail::Arange{{context, dtype}, start, stop, step});
}

NDArray linspace(double start, double stop, std::int64_t num, Context context, const LinspaceOptions& options) {
  return call_op(detail::kLinspace, {},
                 detail::Linspace{{context, options.dtype}, start, stop, num, options.endpoint});
}

NDArray eye(std::int64_t rows, Context context, const EyeOptions& options) {
  return call_op(detail::kEye, {}, detail::Eye{{context, options.dtype}, rows, options.columns, options.k});
}

NDArray one_hot(const NDArray& indices, std::int64_t depth, const OneHotOptions& options) {
  return call_op(detail::kOneHot, {indices}, detail::OneHotInto{options, depth});
}

}  // namespace ndrt
