#pragma once

// A running sum in chunks: sum each chunk, take the running sum of those, then run through each chunk from its
// start. Chunks are independent, and the order of the additions is the same on both devices.

#include "ops/reduce/reducers.h"

namespace ndrt::detail {

inline constexpr std::int64_t kScanChunk = 32;

/// Scans the elements or, on the levels above, the totals of chunks.
template <class In, class Out, class State>
struct ScanChunk {
  AroundAxis shape;
  const In* in;
  Out* out;       ///< Null for the pass that only sums.
  State* totals;  ///< One for each chunk. Null if a line has just one.

  NDRT_INLINE void operator()(std::int64_t task) const {
    const std::int64_t chunks = ceil_div(shape.extent, kScanChunk);
    const std::int64_t row = task / shape.inner;
    const std::int64_t chunk = row % chunks;
    const std::int64_t first =
        (row / chunks * shape.extent + chunk * kScanChunk) * shape.inner + task % shape.inner;
    State total = out != nullptr && chunk > 0 ? totals[task - shape.inner] : State{};
    for (std::int64_t i = 0; i < smaller(kScanChunk, shape.extent - chunk * kScanChunk); ++i) {
      const std::int64_t at = first + i * shape.inner;
      if constexpr (std::is_same_v<In, State>) {
        total = total + in[at];
        if (out != nullptr) out[at] = total;
      } else {
        total = total + Sum<In>{}.lift(static_cast<Compute<In>>(in[at]), i);
        if (out != nullptr) Sum<In>{}.finish(out + at, total, i);
      }
    }
    if (out == nullptr) totals[task] = total;
  }
};

/// `scratch` has room for the totals of every level: see scan_workspace.
template <class Device, class In, class Out, class State>
void scan(const KernelCall& call, const AroundAxis& shape, const In* in, Out* out, State* scratch) {
  AroundAxis chunks = shape;
  chunks.extent = ceil_div(shape.extent, kScanChunk);
  const std::int64_t tasks = chunks.outer * chunks.extent * chunks.inner;
  if (chunks.extent > 1) {
    Device::for_each(call, tasks, ScanChunk<In, Out, State>{shape, in, nullptr, scratch});
    scan<Device, State, State>(call, chunks, scratch, scratch, scratch + tasks);
  }
  Device::for_each(call, tasks, ScanChunk<In, Out, State>{shape, in, out, scratch});
}

inline std::int64_t scan_workspace(AroundAxis shape) {
  std::int64_t totals = 0;
  while ((shape.extent = ceil_div(shape.extent, kScanChunk)) > 1)
    totals += shape.outer * shape.extent * shape.inner;
  return totals * static_cast<std::int64_t>(sizeof(WideSum));
}

struct ScanOptions {
  int axis;
};

template <class Device>
void run_cumsum(const KernelCall& call) {
  const AroundAxis shape(call.output().shape(), call.options<ScanOptions>().axis);
  visit_domain<Domain::numeric>(call.input(0).dtype(), [&]<class T>(T) {
    auto* scratch = reinterpret_cast<typename Sum<T>::State*>(call.workspace().data());
    scan<Device>(call, shape, call.input(0).data<const T>(), call.output().data<SumOf<T>>(), scratch);
  });
}

void run_cumsum_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
