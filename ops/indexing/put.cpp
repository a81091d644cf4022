#include "ops/indexing/put.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include <cstring>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

constexpr OpDef kListPlaces = {
    .name = "mask_places",
    .inputs = {{.name = "counts", .dense = true}},
    .options = describe_options<Shape>(),
    .infer = [](Inference& call) { call.output(call.options<Shape>(), DType::int64); },
    .cpu = [](const KernelCall& call) { OnCpu::for_each(call, call.input(0).size(), ListPlace(call)); },
    .gpu = NDRT_IF_CUDA(list_places_on_gpu),
    .error_name = "boolean_mask",
};

void infer_join(Inference& call) {
  const auto& extents = call.options<JoinedExtents>();
  check_indices(call, 0, extents.rows, IndexMode::raise);
  check_indices(call, 1, extents.columns, IndexMode::raise);
  if (!call.is_on_host(0)) call.set_plan(0);
  call.output(call.input(0).shape(), DType::int64);
}

constexpr OpDef kJoinIndices = {
    .name = "join_indices",
    .inputs = {{.name = "rows", .index = true, .dense = true}, {.name = "columns", .index = true, .dense = true}},
    .options = describe_options<JoinedExtents>(),
    .infer = infer_join,
    .cpu = [](const KernelCall& call) { OnCpu::for_each(call, call.output().size(), JoinIndices(call)); },
    .gpu = NDRT_IF_CUDA(join_indices_on_gpu),
    .constant = true,
    // The read or the write that follows meets the bad place, and decides what is spoiled.
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "subscript",
};

void infer_put(Inference& call) {
  const auto& options = call.options<PutOptions>();
  check_indices(call, 1, AxisRun(call.input(0), 0, options.axes).size(), IndexMode::raise);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) call.workspace(put_workspace_on_gpu(call.input(1).size(), options.are_distinct));
#endif
}

template <class Word>
void put_words(const Put& job, Word* data, const Word* values) {
  const std::int64_t width = job.slice.size();
  const bool is_dense = job.slice.is_dense();
  // Each thread goes through all entries in order, and writes only its share of the places. That pays for slices
  // of a cache line or more.
  const bool is_shared = width * sizeof(Word) >= 64 && job.count * width > grain_for(1);
  const std::int64_t parts = is_shared ? smaller<std::int64_t>(num_threads(), job.count) : 1;
  parallel_for(parts, 1, [&](std::int64_t first_part, std::int64_t end_part) {
    for (std::int64_t entry = 0; entry < job.count; ++entry) {
      const std::int64_t place = job.places[entry];
      if (parts > 1) {
        // Scrambled, since places often have a common factor.
        const auto part = static_cast<std::int64_t>((place * 0x9e3779b97f4a7c15ULL >> 32) % parts);
        if (part < first_part || part >= end_part) continue;
      }
      Word* to = data + job.indexed.offset(place);
      const Word* from = values + entry * width;
      if (is_dense && width > 1) {
        std::memcpy(to, from, width * sizeof(Word));
      } else {
        for (std::int64_t i = 0; i < width; ++i) to[job.slice.offset(i)] = from[i];
      }
    }
  });
}

void put_on_cpu(const KernelCall& call) {
  if (call.input(2).size() == 0) return;
  visit_word(call.input(0).dtype(), [&]<class Word>(Word) {
    put_words(Put(call), reinterpret_cast<Word*>(address(call.input(0))),
              reinterpret_cast<const Word*>(address(call.input(2))));
  });
}

constexpr OpDef kPut = {
    .name = "put",
    .inputs = {{.name = "destination", .mutated = true},
               {.name = "indices", .index = true, .dense = true},
               {.name = "values", .dense = true}},
    .options = describe_options<PutOptions>(),
    .infer = infer_put,
    .cpu = put_on_cpu,
    .gpu = NDRT_IF_CUDA(put_on_gpu),
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "assign",
};

}  // namespace

AxisRun::AxisRun(const ArrayView& view, int first, int end) {
  for (int axis = first; axis < end; ++axis) {
    const std::int64_t extent = view.shape()[axis];
    const std::int64_t stride = view.strides()[axis];
    if (extent == 1) continue;
    if (size_ > 1 && strides_[rank_ - 1] != extent * stride) extents_[rank_++] = 1;
    extents_[rank_ - 1] *= extent;
    strides_[rank_ - 1] = stride;
    size_ *= extent;
  }
}

Put::Put(const KernelCall& call)
    : indexed(call.input(0), 0, call.options<PutOptions>().axes),
      slice(call.input(0), call.options<PutOptions>().axes, call.input(0).ndim()),
      places(call, call.input(1), indexed.size(), IndexMode::raise),
      count(call.input(1).size()) {}

NDArray places_of(const NDArray& mask) {
  if (is_placeholder(mask) || run_mode().gives_placeholders) {
    fail(ErrorKind::state,
         "the shape that a mask selects depends on its values, so it cannot be queried or traced; use `where`");
  }
  const NDArray counts = cumsum((mask.dtype() == DType::bool_ ? mask : mask != 0).astype(DType::int64));
  return call_op(kListPlaces, {counts}, Shape{mask.size() == 0 ? 0 : counts[-1].item<std::int64_t>()});
}

NDArray join_indices(const NDArray& rows, std::int64_t row_count, const NDArray& columns, std::int64_t extent) {
  Shape shape;
  try {
    shape = broadcast_shapes(rows.shape(), columns.shape());
  } catch (const Error& error) {
    fail(ErrorKind::index, "the arrays of a subscript must broadcast together, but {}", error.what());
  }
  return call_op(kJoinIndices, {broadcast_exactly(rows, shape), broadcast_exactly(columns, shape)},
                 JoinedExtents{row_count, extent});
}

void put(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options) {
  call_op(kPut, {x, places, values}, options);
}

}  // namespace ndrt::detail
