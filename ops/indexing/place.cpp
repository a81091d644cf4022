#include "ops/indexing/place.h"

#include <ndrt/runtime/detail/cpu.h>

#include "ops/indexing/words.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// Slabs are filled this many bytes at a time, and written to while they are in the cache.
constexpr std::int64_t kFilledBytes = 16 << 10;

template <class Word>
void place_entries(const Placing& job, const std::int64_t* positions, Word* out, std::int64_t begin,
                   std::int64_t end) {
  const std::int64_t inner = job.result.inner;
  const std::int64_t run = job.run;
  const std::int64_t slab_size = job.slab_size();
  const std::int64_t per_slab = job.count * inner / run;
  const auto* values = static_cast<const Word*>(job.values);
  const auto placed = static_cast<Word>(job.placed_bits);
  Word* slab = out + begin / per_slab * slab_size;
  std::int64_t left = per_slab - begin % per_slab;
  std::int64_t column = begin * run % inner;
  for (std::int64_t entry = begin; entry < end; ++entry) {
    Word* to = slab + positions[entry] * inner + column;
    if (run == 1) {
      *to = values == nullptr ? placed : values[entry];
    } else {
      copy_bytes(to, values + entry * run, run * std::int64_t{sizeof(Word)});
    }
    column = column + run == inner ? 0 : column + run;
    if (--left == 0) {
      left = per_slab;
      slab += slab_size;
    }
  }
}

template <class Word>
void place_on_cpu(const Placing& job, std::int64_t entries, Word* out) {
  const HostPositions positions(job.indices, entries);
  const std::int64_t slab_size = job.slab_size();
  const std::int64_t slabs = kFilledBytes / (slab_size * std::int64_t{sizeof(Word)});
  if (slabs == 0 || entries == 0) {
    fill_in_parallel(out, job.result.outer * slab_size, job.background_bits);
    parallel_for(entries, grain_for(4 * job.run), [&](std::int64_t begin, std::int64_t end) {
      place_entries(job, positions.data(), out, begin, end);
    });
    return;
  }
  const std::int64_t per_slab = entries / job.result.outer;
  parallel_for(job.result.outer, grain_for(slab_size), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += slabs) {
      const std::int64_t last = smaller(first + slabs, end);
      fill_row(out + first * slab_size, (last - first) * slab_size, job.background_bits);
      place_entries(job, positions.data(), out, first * per_slab, last * per_slab);
    }
  });
}

void infer_place(Inference& call) {
  const auto& lines = call.options<Lines>();
  check_indices(call, 0, lines.shape[lines.axis], lines.mode, lines.kind);
  call.output(lines.shape, call.input(1).dtype());
}

void place_values(const KernelCall& call) { run_place(call, call.options<Lines>(), &call.input(1), 0, 0); }

constexpr OpDef kPlace = {
    .name = "place_on_zeros",
    .inputs = {{.name = "indices", .index = true, .dense = true}, {.name = "values", .dense = true}},
    .options = describe_options<Lines>(),
    .infer = infer_place,
    .cpu = place_values,
    .gpu = place_values,
    .dense_outputs = true,
    .error_name = "pick",
};

}  // namespace

void run_place(const KernelCall& call, const Lines& lines, const ArrayView* values, double placed,
               double background) {
  const ArrayView& out = call.output();
  const ArrayView& indices = call.input(0);
  if (out.size() == 0) return;
  const AroundAxis result(lines.shape, lines.axis);
  const Placing job{result,
                    lines.count,
                    values == nullptr || indices.size() == 0 ? 1 : values->size() / indices.size(),
                    AxisIndices(call, indices, result.extent, lines.mode, lines.kind),
                    values == nullptr ? nullptr : address(*values),
                    repeated_bits(out.dtype(), placed),
                    repeated_bits(out.dtype(), background)};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return place_on_gpu(call, job);
#endif
  visit_word(out.dtype(),
             [&]<class Word>(Word) { place_on_cpu(job, indices.size(), reinterpret_cast<Word*>(address(out))); });
}

NDArray place_on_zeros(const NDArray& values, const NDArray& indices, const Lines& lines) {
  return call_op(kPlace, {indices, values}, lines);
}

}  // namespace ndrt::detail
