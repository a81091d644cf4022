#include "ops/detection/regions.h"
#include "ops/detection/targets.h"
#include "ops/engine/on_gpu.cuh"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

/// A thread pools one bin for a few channels. Its neighbours have the next bins or, where the channels are last in
/// memory, the next channels.
template <class T, template <class> class Axis>
struct PoolBin {
  static constexpr int kLanes = 8;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t bins = regions.out_extents[2] * regions.out_extents[3];
    const std::int64_t region = i / (bins * groups);
    const std::int64_t within = i % (bins * groups);
    const std::int64_t group = channels_are_last ? within % groups : within / bins;
    const std::int64_t bin = channels_are_last ? within / groups : within % bins;
    regions.template pool<kLanes>(region, bin / regions.out_extents[3], bin % regions.out_extents[3], group, groups,
                                  static_cast<int>(ceil_div(regions.out_extents[1] - group, groups)));
  }

  Regions<T, Axis> regions;
  std::int64_t groups;
  bool channels_are_last;
};

}  // namespace

template <template <class> class Axis>
void pool_regions_on_gpu(const KernelCall& call) {
  const Shape& shape = call.output().shape();
  visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) {
    const std::int64_t groups = ceil_div(shape[1], PoolBin<T, Axis>::kLanes);
    const Regions<T, Axis> regions(call, call.input(0), region_options<Axis>(call));
    OnGpu::for_each(call, shape[0] * groups * shape[2] * shape[3],
                    PoolBin<T, Axis>{regions, groups, regions.strides[1] == 1});
  });
}

template void pool_regions_on_gpu<WholePixels>(const KernelCall&);
template void pool_regions_on_gpu<Samples>(const KernelCall&);

void anchors_on_gpu(const KernelCall& call) { run_anchors<OnGpu>(call); }
void decode_on_gpu(const KernelCall& call) { run_decoding<OnGpu>(call); }
void match_on_gpu(const KernelCall& call) { run_matching<OnGpu>(call); }
void targets_on_gpu(const KernelCall& call) { run_targets<OnGpu>(call); }

}  // namespace ndrt::detail
