#include <ndrt/runtime/detail/map_gpu.cuh>

#include "runtime/cuda/permute.cuh"
#include "runtime/internal/copy.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/strided/gpu_pieces.h"

namespace ndrt::detail::cuda {
namespace {

// Below this, planning a permutation costs more than it saves.
constexpr std::int64_t kLeastPermutation = 1 << 16;

__global__ void do_nothing() {}

/// Whether `plan` is a transpose of aligned words of `side` elements, in tiles that are mostly full.
bool suits_word_transpose(const Plan& plan, int side) {
  const int across = plan.transposed_axis();
  if (across == 0 || plan.rank + 2 > GpuPlan::kMaxAxes) return false;
  const int fastest[] = {0, across};
  double fill = 1;
  for (int k = 0; k < 2; ++k) {
    const std::int64_t extent = plan.axes[fastest[k]].extent;
    if (extent % side != 0 ||
        reinterpret_cast<std::uintptr_t>(plan.data[k]) % (side * itemsize(plan.dtypes[k])) != 0)
      return false;
    for (int axis = 0; axis < plan.rank; ++axis) {
      if (axis == fastest[k] ? plan.axes[axis].strides[k] != 1 : plan.axes[axis].strides[k] % side != 0)
        return false;
    }
    fill *= static_cast<double>(extent) / static_cast<double>(round_up(extent, 32 * side));
  }
  return fill > 0.7;
}

/// Whether the elementwise kernels would find long runs on both sides, and write whole sectors.
bool suits_map(const Plan& plan, int length) {
  const std::int64_t width = plan.axes[0].extent;
  const int across = plan.transposed_axis();
  // Narrow elements gain more from aligned packets of a few short rows than they lose in loads that skip.
  if (length > 4 && plan.rank == 2 && width <= 32 && is_dense_and_aligned(plan, 0, length)) return true;
  if (across != 0) return across == 1 && width >= 256 && plan.axes[across].extent >= 128;
  const bool is_packed = width % length == 0 && has_aligned_rows(plan, 0, length) &&
                         (plan.axes[0].strides[1] == 0 || has_aligned_rows(plan, 1, length));
  return is_packed || (is_dense_and_aligned(plan, 0, length) && (plan.rank == 2 || width >= 128));
}

/// Returns false if the elementwise kernels serve as well.
template <class T>
bool permute(StreamHandle stream, const Plan& plan) {
  constexpr int kSide = sizeof(T) == 1 ? 4 : 8 / sizeof(T);
  if (plan.rank == 1 || plan.axes[0].strides[0] != 1 || axis_to_split(plan) >= 0) return false;
  if (!suits_word_transpose(plan, kSide)) {
    if (suits_map(plan, 16 / sizeof(T))) return false;
    const SheetPlan sheet(plan);
    launch_following<sheet_kernel<T>>({sheet.tiles, SheetPlan::kThreads, sheet.shared_bytes}, stream, sheet);
    return true;
  }
  const GpuPlan tiles = tiled_gpu_plan_of(plan, 32 * kSide);
  launch(transpose_kernel<T, kSide>, {tiles.size, kMapThreads}, stream, tiles);
  return true;
}

}  // namespace

void probe(int device) {
  const DeviceCall call(Context::gpu(device));
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "loading ndrt's kernels");
}

void copy_elements(StreamHandle stream, const ArrayView& destination, const ArrayView& source) {
  visit_as_words(destination, source, [&]<class Word>(Word, const ArrayView& to, const ArrayView& from) {
    if (from.size() >= kLeastPermutation && permute<Word>(stream, Plan({&to, &from}))) return;
    map_on_gpu<Word, Word>(stream, Identity{}, to, from);
  });
}

}  // namespace ndrt::detail::cuda
