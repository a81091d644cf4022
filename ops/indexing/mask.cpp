#include "ops/indexing/mask.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "ops/core/families.h"
#include "ops/indexing/put.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

using Kind = MaskedMove::Kind;

/// Bit i is set if byte `first + i` of a mask of `size` bytes is nonzero.
std::uint64_t pack_word(const std::byte* mask, std::int64_t first, std::int64_t size) {
  std::uint64_t word = 0;
  if (first + 64 > size) {
    for (std::int64_t i = first; i < size; ++i) word |= std::uint64_t{mask[i] != std::byte{0}} << (i - first);
    return word;
  }
  constexpr std::uint64_t kLowBits = 0x7f7f7f7f7f7f7f7f;
  for (int i = 0; i < 64; i += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, mask + first + i, 8);
    const std::uint64_t top_bits = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
    word |= top_bits * 0x0002040810204081 >> 56 << i;
  }
  return word;
}

/// A test of each bit would be mispredicted half of the time.
template <class Body>
void for_each_set_bit(std::uint64_t word, const Body& body) {
  for (; word != 0; word &= word - 1) body(std::countr_zero(word));
}

void pack_mask_on_cpu(const KernelCall& call) {
  const MaskChunks chunks(call.input(0).size());
  const std::byte* mask = address(call.input(0));
  auto* bits = call.output(0).data<std::int64_t>();
  auto* counts = call.output(1).data<std::int64_t>();
  parallel_for(chunks.count, grain_for(chunks.length / 4), [&](std::int64_t begin, std::int64_t end) {
    vectorized([=] {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) {
        const std::int64_t stop = smaller(chunks.size, (chunk + 1) * chunks.length);
        std::int64_t count = 0;
        for (std::int64_t first = chunk * chunks.length; first < stop; first += 64) {
          const std::uint64_t word = pack_word(mask, first, stop);
          bits[first / 64] = static_cast<std::int64_t>(word);
          count += std::popcount(word);
        }
        counts[chunk] = count;
      }
    });
  });
}

constexpr OpDef kPackMask = {
    .name = "pack_mask",
    .inputs = {{.name = "mask", .dense = true}},
    .infer =
        [](Inference& call) {
          const MaskChunks chunks(call.input(0).size());
          call.output({chunks.words()}, DType::int64);
          call.output({chunks.count}, DType::int64);
        },
    .cpu = pack_mask_on_cpu,
    .gpu = NDRT_IF_CUDA(pack_mask_on_gpu),
    .constant = true,
    .error_name = "boolean_mask",
};

template <class Word>
void move_chunks(MaskedMove move, std::int64_t first_chunk, std::int64_t end_chunk) {
  Word* selected =
      static_cast<Word*>(move.selected) + std::accumulate(move.counts, move.counts + first_chunk, std::int64_t{0});
  Word* const whole = static_cast<Word*>(move.whole);
  const std::int64_t end = smaller(move.chunks.size, end_chunk * move.chunks.length);
  for (std::int64_t first = first_chunk * move.chunks.length; first < end; first += 64) {
    const auto word = static_cast<std::uint64_t>(move.bits[first / 64]);
    if (move.kind == Kind::list) {
      for_each_set_bit(word, [&](int bit) { *selected++ = static_cast<Word>(first + bit); });
    } else if (move.kind == Kind::select) {
      for_each_set_bit(word, [&](int bit) { *selected++ = whole[first + bit]; });
    } else {
      if (move.kind == Kind::expand) std::fill_n(whole + first, smaller<std::int64_t>(64, end - first), 0);
      for_each_set_bit(word, [&](int bit) { whole[first + bit] = *selected++; });
    }
  }
}

/// Inputs 0 and 1 are the bits and the counts.
void move_masked(const KernelCall& call, Kind kind, std::int64_t size, void* whole, const ArrayView& selected) {
  const MaskedMove move{kind,
                        MaskChunks(size),
                        call.input(0).data<std::int64_t>(),
                        call.input(1).data<std::int64_t>(),
                        selected.dtype(),
                        whole,
                        address(selected)};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return move_masked_on_gpu(call.stream(), move);
#endif
  visit_word(move.dtype, [&]<class Word>(Word) {
    parallel_for(move.chunks.count, grain_for(move.chunks.length),
                 [&](std::int64_t begin, std::int64_t end) { move_chunks<Word>(move, begin, end); });
  });
}

constexpr InputDef kBits = {.name = "mask", .index = true, .saved = true};
constexpr InputDef kCounts = {.name = "counts", .index = true, .saved = true};

void list_kernel(const KernelCall& call) {
  move_masked(call, Kind::list, call.options<Shape>()[0], nullptr, call.output());
}

/// The options are the mask's size and its count.
constexpr OpDef kListPlaces = {
    .name = "mask_places",
    .inputs = {kBits, kCounts},
    .options = describe_options<Shape>(),
    .infer = [](Inference& call) { call.output({call.options<Shape>()[1]}, DType::int64); },
    .cpu = list_kernel,
    .gpu = list_kernel,
    .constant = true,
    .error_name = "boolean_mask",
};

void infer_shape_in_options(Inference& call) { call.output(call.options<Shape>(), call.input(2).dtype()); }

void expand_kernel(const KernelCall& call) {
  move_masked(call, Kind::expand, call.output().size(), address(call.output()), call.input(2));
}

constexpr OpDef kExpand = {
    .name = "expand_masked",
    .inputs = {kBits, kCounts, {.name = "values", .dense = true}},
    .options = describe_options<Shape>(),
    .infer = infer_shape_in_options,
    .cpu = expand_kernel,
    .gpu = expand_kernel,
    .error_name = "boolean_mask",
};

void select_kernel(const KernelCall& call) {
  move_masked(call, Kind::select, call.input(2).size(), address(call.input(2)), call.output());
}

constexpr OpDef kSelect = {
    .name = "select_masked",
    .inputs = {kBits, kCounts, {.name = "data", .dense = true}},
    .options = describe_options<Shape>(),
    .infer = infer_shape_in_options,
    .cpu = select_kernel,
    .gpu = select_kernel,
    .gradient =
        [](Backward& call) {
          call.set_grad(2,
                        call_op(kExpand, {call.input(0), call.input(1), call.output_grad()}, call.input_shape(2)));
        },
    .error_name = "boolean_mask",
};

void assign_kernel(const KernelCall& call) {
  move_masked(call, Kind::assign, call.input(2).size(), address(call.input(2)), call.input(3));
}

constexpr OpDef kAssign = {
    .name = "assign_masked",
    .inputs = {kBits, kCounts, {.name = "destination", .mutated = true}, {.name = "values", .dense = true}},
    .infer = [](Inference&) {},
    .cpu = assign_kernel,
    .gpu = assign_kernel,
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "assign",
};

void fill_where_on_cpu(const KernelCall& call) {
  const std::int64_t size = call.input(0).size();
  const std::byte* mask = address(call.input(1));
  visit_word(call.input(0).dtype(), [&]<class Word>(Word) {
    Word* const whole = reinterpret_cast<Word*>(address(call.input(0)));
    const auto value = static_cast<Word>(bits_of_number(call.input(2), call.input(0).dtype()));
    parallel_for(ceil_div(size, 64), grain_for(64), [=](std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = 64 * begin; first < 64 * end; first += 64)
        for_each_set_bit(pack_word(mask, first, size), [&](int bit) { whole[first + bit] = value; });
    });
  });
}

constexpr OpDef kFillWhere = {
    .name = "fill_where",
    .inputs = {{.name = "destination", .mutated = true},
               {.name = "mask", .index = true},
               {.name = "value", .number = true}},
    .infer =
        [](Inference& call) {
          check_fits(call.input(2), call.input(0).dtype());
          if (!call.context().is_gpu()) call.require_dense(1);
        },
    .cpu = fill_where_on_cpu,
    .gpu = NDRT_IF_CUDA([](const KernelCall& call) {
      fill_where_on_gpu(call, bits_of_number(call.input(2), call.input(0).dtype()));
    }),
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "assign",
};

}  // namespace

void check_mask_has_values(const NDArray& mask) {
  if (is_placeholder(mask) || run_mode().gives_placeholders) {
    fail(ErrorKind::state,
         "the shape that a mask selects depends on its values, so it cannot be queried or traced; use `where`");
  }
}

PackedMask::PackedMask(const NDArray& mask) : size_(mask.size()) {
  check_mask_has_values(mask);
  const std::vector<NDArray> packed = call_op_all(kPackMask, {mask.dtype() == DType::bool_ ? mask : mask != 0});
  bits_ = packed[0];
  counts_ = packed[1];
  const std::vector<std::int64_t> counts = counts_.detach().to_vector<std::int64_t>();
  count_ = std::reduce(counts.begin(), counts.end());
}

NDArray PackedMask::places() const { return call_op(kListPlaces, {bits_, counts_}, Shape{size_, count_}); }

NDArray PackedMask::select(const NDArray& x) const { return call_op(kSelect, {bits_, counts_, x}, Shape{count_}); }

void PackedMask::assign(const NDArray& x, const NDArray& values) const {
  call_op(kAssign, {bits_, counts_, x, values});
}

void fill_where(const NDArray& x, const NDArray& mask, const NDArray& number) {
  check_mask_has_values(mask);
  call_op(kFillWhere, {x, mask, number});
}

}  // namespace ndrt::detail
