#include "ops/engine/on_gpu.cuh"
#include "ops/indexing/axis_indices.h"
#include "ops/indexing/lookup.h"
#include "ops/indexing/words.h"

namespace ndrt::detail {
namespace {

struct GatherElement {
  __device__ void operator()(std::int64_t i) const {
    std::int64_t offset = 0;
    bool is_valid = true;
#pragma unroll
    for (int axis = 0; axis < kMostCoordinates; ++axis) {
      if (axis >= rank) break;
      const std::int64_t position = indices[axis][i];
      is_valid &= position >= 0;
      offset += position * strides[axis];
    }
    const auto move = [&]<class Word>(Word) {
      reinterpret_cast<Word*>(out)[i] = is_valid ? reinterpret_cast<const Word*>(data)[offset] : Word(invalid);
    };
    if (width == 1) move(std::uint8_t{});
    if (width == 2) move(std::uint16_t{});
    if (width == 4) move(std::uint32_t{});
    if (width == 8) move(std::uint64_t{});
  }

  AxisIndices indices[kMostCoordinates];
  const std::byte* data;
  std::byte* out;
  int rank;
  int width;
  std::uint64_t invalid;
  std::int64_t strides[kMostCoordinates] = {};
};

}  // namespace

void gather_elements_on_gpu(const KernelCall& call) {
  const ArrayView& data = call.input(0);
  const ArrayView& all = call.input(1);
  const std::int64_t count = call.output().size();
  const auto of_axis = [&](int wanted) {
    const int axis = smaller(wanted, data.ndim() - 1);
    const ArrayView row(address(all) + axis * count * itemsize(all.dtype()), all.dtype(), {count});
    return AxisIndices(call, row, data.shape()[axis], IndexMode::raise);
  };
  GatherElement gather{{of_axis(0), of_axis(1), of_axis(2), of_axis(3)},
                       address(data),
                       address(call.output()),
                       data.ndim(),
                       itemsize(data.dtype()),
                       invalid_bits(data.dtype())};
  std::ranges::copy(data.strides(), gather.strides);
  OnGpu::for_each(call, count, gather);
}

}  // namespace ndrt::detail
