#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/convolution/cpu/layer.h"
#include "ops/core/families.h"
#include "ops/internal/packed_weight.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {
namespace {

/// The axes of `packed` are the strips, the chunks, the taps, a chunk's channels and a strip's filters.
NDArray unpacked(const NDArray& packed, const Shape& shape) {
  return reshape_exactly(transpose(packed, {0, 4, 1, 3, 2}).copy(), shape);
}

constexpr OpDef kUnpackWeight =
    composite<unpacked>({.name = "unpack_weight", .options = describe_options<Shape>()});

}  // namespace

void direct::pack_strip(const Layer& layer, const float* filters, std::int64_t count, float* strip) {
  const std::int64_t taps = layer.taps();
  const std::int64_t terms = layer.terms();
  for (std::int64_t chunk = 0; chunk < layer.channels; chunk += Layer::kChunk) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      for (std::int64_t c = chunk; c < chunk + layer.chunk_size(chunk); ++c, strip += layer.strip_width) {
        for (std::int64_t lane = 0; lane < count; ++lane) strip[lane] = filters[lane * terms + c * taps + tap];
        std::fill(strip + count, strip + layer.strip_width, 0.0F);
      }
    }
  }
}

NDArray pack_weight_in_place(const NDArray& weight) {
  constexpr std::int64_t kLeastBytes = 64 << 10;
  constexpr std::int64_t kChunk = direct::Layer::kChunk;
  const std::shared_ptr<Storage>& storage = ArrayImpl::of(weight).storage;
  const Shape& shape = weight.shape();
  const std::int64_t width = direct::strip_width();
  if (weight.context().is_gpu() || weight.dtype() != DType::float32 || weight.nbytes() < kLeastBytes ||
      shape.size() < 3 || shape.size() > 4 || shape[0] % width != 0 || shape[1] % kChunk != 0 ||
      !weight.is_dense() || ArrayImpl::is_shared(weight) || storage.use_count() > 1 || storage->is_borrowed) {
    return {};
  }
  const std::int64_t taps = weight.size() / (shape[0] * shape[1]);
  const direct::Layer layer{.channels = shape[1], .kernel = {1, taps}, .strip_width = width};
  const std::int64_t size = width * layer.terms();
  auto* const strips = weight.mutable_data<float>();
  parallel_for(shape[0] / width, grain_for(size), [&](std::int64_t begin, std::int64_t end) {
    std::vector<float> filters(size);
    for (float* strip = strips + begin * size; strip < strips + end * size; strip += size) {
      std::copy_n(strip, size, filters.data());
      direct::pack_strip(layer, filters.data(), width, strip);
    }
  });
  return reshape_exactly(weight, {shape[0] / width, shape[1] / kChunk, taps, kChunk, width});
}

NDArray unpack_weight(const NDArray& packed, const Shape& shape) { return call_op(kUnpackWeight, {packed}, shape); }
const OpDef& unpack_weight_op() { return kUnpackWeight; }

}  // namespace ndrt::detail
