#include <cub/device/device_radix_sort.cuh>

#include "ops/engine/radix_sort.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/gpu.h"

namespace ndrt::detail {

RadixSort::RadixSort(Workspace& workspace, Context context, std::int64_t count)
    : count_(count),
      keys_{workspace.take<std::uint64_t>(count), workspace.take<std::uint64_t>(count)},
      values_{workspace.take<std::int64_t>(count), workspace.take<std::int64_t>(count)} {
  // CUB's needs depend on the device. A call without scratch memory asks for them.
  const DeviceCall device(context);
  call_cub(nullptr, nullptr, 64);
  scratch_ = workspace.take<std::byte>(scratch_bytes_);
}

void RadixSort::run(StreamHandle stream, int bits) {
  if (count_ > 0 && bits > 0) call_cub(scratch_, stream, bits);
}

void RadixSort::call_cub(void* scratch, StreamHandle stream, int bits) {
  cub::DoubleBuffer<std::uint64_t> keys(keys_[current_], keys_[1 - current_]);
  cub::DoubleBuffer<std::int64_t> values(values_[current_], values_[1 - current_]);
  cudaGetLastError();  // CUB would report an earlier call's failure as its own.
  cuda::check(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes_, keys, values, count_, 0, bits, stream),
              "sorting");
  current_ ^= keys.selector;
}

}  // namespace ndrt::detail
