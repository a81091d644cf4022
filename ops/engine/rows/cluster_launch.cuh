#pragma once

#include <ndrt/runtime/detail/early_launch.cuh>

#include <cstdint>

namespace ndrt::detail {

/// From sm_90 on, a launch whose blocks form clusters.
class ClusterLaunch {
 public:
  /// Whether the current GPU runs `Kernel` from code for sm_90 or later, which is also what waits by itself.
  template <auto Kernel>
  static bool is_possible() {
    return waits_by_itself<Kernel>();
  }

  template <class Kernel>
  ClusterLaunch(Kernel* kernel, dim3 block, std::int64_t blocks_per_cluster, StreamHandle stream,
                std::size_t shared_bytes = 0)
      : kernel_(reinterpret_cast<const void*>(kernel)),
        block_(block),
        stream_(stream),
        shared_bytes_(shared_bytes) {
    attribute_.id = cudaLaunchAttributeClusterDimension;
    attribute_.val.clusterDim = {static_cast<unsigned>(blocks_per_cluster), 1, 1};
  }

  /// How many clusters an idle GPU of this kind runs at once.
  int resident_clusters() {
    int count = 0;
    const cudaLaunchConfig_t one = config(1);
    check(cudaOccupancyMaxActiveClusters(&count, kernel_, &one));
    return count;
  }

  /// The arguments have the types of the kernel's parameters.
  template <class... Arguments>
  void run(std::int64_t clusters, const Arguments&... arguments) {
    const void* addresses[] = {&arguments...};
    const cudaLaunchConfig_t all = config(clusters);
    check(cudaLaunchKernelExC(&all, kernel_, const_cast<void**>(addresses)));
  }

 private:
  cudaLaunchConfig_t config(std::int64_t clusters) {
    return {static_cast<unsigned>(clusters) * attribute_.val.clusterDim.x,
            block_,
            shared_bytes_,
            stream_,
            &attribute_,
            1};
  }

  static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    cudaGetLastError();
    throw_launch_error(status);
  }

  const void* kernel_;
  dim3 block_;
  StreamHandle stream_;
  std::size_t shared_bytes_;
  cudaLaunchAttribute attribute_;
};

/// A block's shared memory may be written only once the block has started, so all threads of a cluster first call
/// this.
__device__ inline void wait_for_cluster_to_start() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
#endif
}

}  // namespace ndrt::detail
