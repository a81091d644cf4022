// All rows are sorted at once, by a radix sort on the row's number and the element's key. CUB's segmented sort
// would take most of a minute to compile for each width of key.

#include <bit>

#include "ops/engine/on_gpu.cuh"
#include "ops/engine/radix_sort.h"
#include "ops/sort/sort.h"

namespace ndrt::detail {
namespace {

template <class T>
struct MakeKeys {
  const T* elements;
  bool ascending;
  std::int64_t length;
  bool with_row;
  std::uint64_t* keys;
  std::int64_t* places;

  __device__ void operator()(std::int64_t i) const {
    keys[i] = sort_key(elements[i], ascending) |
              (with_row ? static_cast<std::uint64_t>(i / length) << (8 * sizeof(T) % 64) : 0);
    places[i] = i;
  }
};

struct KeysFromRows {
  std::int64_t length;
  std::uint64_t* keys;
  const std::int64_t* places;

  __device__ void operator()(std::int64_t i) const { keys[i] = places[i] / length; }
};

struct PlacesInRows {
  std::int64_t length;
  const std::int64_t* places;
  std::int64_t* out;

  __device__ void operator()(std::int64_t i) const { out[i] = places[i] % length; }
};

}  // namespace

std::int64_t argsort_workspace_on_gpu(Context context, std::int64_t count) {
  return Workspace::bytes_for<RadixSort>(context, count);
}

void argsort_on_gpu(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const std::int64_t count = input.size();
  if (count == 0) return;
  const std::int64_t length = input.shape().back();
  const int key_bits = 8 * itemsize(input.dtype());
  const int row_bits = std::bit_width(static_cast<std::uint64_t>(count / length - 1));
  const bool fit_together = key_bits + row_bits <= 64;
  Workspace workspace(call.workspace());
  RadixSort sort(workspace, call.context(), count);
  visit_domain<Domain::any>(input.dtype(), [&]<class T>(T) {
    OnGpu::for_each(call, count,
                    MakeKeys<T>{input.data<T>(), call.options<OrderOfRows>().ascending, length, fit_together,
                                sort.keys(), sort.values()});
  });
  sort.run(call.stream(), fit_together ? key_bits + row_bits : key_bits);
  if (!fit_together) {
    OnGpu::for_each(call, count, KeysFromRows{length, sort.keys(), sort.values()});
    sort.run(call.stream(), row_bits);
  }
  OnGpu::for_each(call, count, PlacesInRows{length, sort.values(), call.output().data<std::int64_t>()});
}

}  // namespace ndrt::detail
