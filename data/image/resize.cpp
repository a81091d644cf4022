#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>
#include <vector>

#include "data/internal/resize_image.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// For uint8, OpenCV's weights are multiples of 1/2048.
constexpr float kFixedOne = 2048;

/// Along one axis, output i is the sum over k of weights[i * count + k] times the input at first[i] + k.
struct Taps {
  std::int64_t count = 0;
  std::vector<std::int64_t> first;
  std::vector<float> weights;
};

double kernel_at(Interpolation method, double distance) {
  const double x = std::abs(distance);
  if (method == Interpolation::linear) return 1 - x;
  if (method == Interpolation::cubic)
    return x <= 1 ? (1.25 * x - 2.25) * x * x + 1 : ((-0.75 * x + 3.75) * x - 6) * x + 3;
  const double angle = std::numbers::pi * x;
  return x < 1e-7 ? 1 : 4 * std::sin(angle) * std::sin(angle / 4) / (angle * angle);
}

/// Each output is the mean of the inputs that it covers.
Taps covering_taps(double scale, std::int64_t from, std::int64_t to) {
  Taps taps{static_cast<std::int64_t>(std::ceil(scale)) + (from % to != 0 ? 1 : 0)};
  for (std::int64_t i = 0; i < to; ++i) {
    const double begin = i * scale, end = begin + scale;
    taps.first.push_back(static_cast<std::int64_t>(begin));
    for (std::int64_t k = 0; k < taps.count; ++k) {
      const double cell = std::floor(begin) + k;
      taps.weights.push_back(std::max(std::min(end, cell + 1) - std::max(begin, cell), 0.0) / scale);
    }
  }
  return taps;
}

Taps interpolating_taps(Interpolation method, double scale, std::int64_t to) {
  Taps taps{method == Interpolation::lanczos ? 8 : method == Interpolation::cubic ? 4 : 2};
  for (std::int64_t i = 0; i < to; ++i) {
    const auto centre = static_cast<float>((i + 0.5) * scale - 0.5);
    double below = std::floor(centre), fraction = centre - below;
    if (method == Interpolation::area) {
      // An output blends two inputs only if it lies across their border.
      below = std::floor(i * scale);
      const double overhang = std::max(static_cast<float>(i + 1 - (below + 1) / scale), 0.0F);
      fraction = overhang - std::floor(overhang);
    }
    const std::int64_t before = taps.count / 2 - 1;
    taps.first.push_back(static_cast<std::int64_t>(below) - before);
    double weights[8], total = 0;
    for (std::int64_t k = 0; k < taps.count; ++k) {
      weights[k] = kernel_at(method == Interpolation::area ? Interpolation::linear : method, k - before - fraction);
      total += weights[k];
    }
    for (std::int64_t k = 0; k < taps.count; ++k) taps.weights.push_back(weights[k] / total);
  }
  return taps;
}

Taps taps_for(Interpolation method, bool averages, bool is_fixed, std::int64_t from, std::int64_t to) {
  // Inverted as OpenCV does it, since the last bit can decide which pixel is the nearest.
  const double scale = 1 / (static_cast<double>(to) / from);
  if (averages) return covering_taps(scale, from, to);
  if (method == Interpolation::nearest) {
    Taps taps{1, {}, std::vector<float>(to, 1)};
    for (std::int64_t i = 0; i < to; ++i) taps.first.push_back(static_cast<std::int64_t>(i * scale));
    return taps;
  }
  Taps taps = interpolating_taps(method, scale, to);
  if (is_fixed)
    for (float& weight : taps.weights) weight = std::rint(weight * kFixedOne) / kFixedOne;
  return taps;
}

/// Resizes rows along the width, and keeps the latest, which the next rows of the result mostly need again.
template <class T>
class ResizedRows {
 public:
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  ResizedRows(const ArrayView& image, const Taps& across, std::int64_t kept)
      : image_(image),
        across_(across),
        pitch_(std::ssize(across.first) * image.shape()[2] + kLanes),
        source_(image.shape()[1] * image.shape()[2] + kLanes),
        numbers_(kept, -1),
        rows_(kept * pitch_) {
    for (const std::int64_t first : across.first) {
      for (std::int64_t k = 0; k < across.count; ++k)
        offsets_.push_back(std::clamp<std::int64_t>(first + k, 0, image.shape()[1] - 1) * image.shape()[2]);
    }
  }

  /// Past the image's edge, the edge is repeated.
  const Sum* operator[](std::int64_t number) {
    number = std::clamp<std::int64_t>(number, 0, image_.shape()[0] - 1);
    const std::int64_t slot = number % std::ssize(numbers_);
    Sum* const row = rows_.data() + slot * pitch_;
    if (std::exchange(numbers_[slot], number) == number) return row;
    load(reinterpret_cast<const T*>(address(image_)) + number * image_.strides()[0]);
    across_.count == 2 ? fill<2>(row) : fill<0>(row);
    return row;
  }

 private:
  /// A pixel's channels are summed so many at a time. The spare lanes land on the next pixel, or past the row.
  static constexpr int kLanes = 4;
  using Lanes [[gnu::vector_size(kLanes * sizeof(Sum))]] = Sum;

  void load(const T* pixels) {
    const std::int64_t width = image_.shape()[1], channels = image_.shape()[2];
    const Shape& strides = image_.strides();
    Sum* const source = source_.data();
    if (strides[1] == channels && (strides[2] == 1 || channels == 1)) {
      return vectorized([source, pixels, length = width * channels] {
#pragma omp simd
        for (std::int64_t i = 0; i < length; ++i) source[i] = pixels[i];
      });
    }
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t x = 0; x < width; ++x) source[x * channels + c] = pixels[x * strides[1] + c * strides[2]];
    }
  }

  /// A `Count` of 0 stands for any number of taps.
  template <int Count>
  void fill(Sum* row) const {
    const std::int64_t count = Count != 0 ? Count : across_.count, channels = image_.shape()[2];
    const Sum* const source = source_.data();
    const std::int64_t* offsets = offsets_.data();
    const float* weights = across_.weights.data();
    for (std::int64_t x = std::ssize(across_.first); x > 0;
         --x, row += channels, offsets += count, weights += count) {
      for (std::int64_t c = 0; c < channels; c += kLanes) {
        Lanes sums = {}, pixel;
        for (std::int64_t k = 0; k < count; ++k) {
          std::memcpy(&pixel, source + offsets[k] + c, sizeof pixel);
          sums += static_cast<Sum>(weights[k]) * pixel;
        }
        std::memcpy(row + c, &sums, sizeof sums);
      }
    }
  }

  const ArrayView& image_;
  const Taps& across_;
  std::int64_t pitch_;
  std::vector<Sum> source_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> numbers_;
  std::vector<Sum> rows_;
};

// These loops take their pointers as arguments: one in a closure would be read again after each byte is stored.

/// Drops the same low bits as OpenCV, so that the commonest resize gives the same pixels.
void blend_bytes(const float* upper, const float* lower, const float* weights, std::uint8_t* out,
                 std::int64_t length) {
  const auto above = static_cast<int>(weights[0] * kFixedOne), below = static_cast<int>(weights[1] * kFixedOne);
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) {
    const auto a = static_cast<int>(upper[i] * (kFixedOne / 16)), b = static_cast<int>(lower[i] * (kFixedOne / 16));
    out[i] = static_cast<std::uint8_t>(((above * a >> 16) + (below * b >> 16) + 2) >> 2);
  }
}

void round_to_bytes(const float* sums, std::uint8_t* out, std::int64_t length) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i)
    out[i] = static_cast<std::uint8_t>(std::clamp(static_cast<int>(std::nearbyint(sums[i])), 0, 255));
}

template <class T>
void resize_into(const ArrayView& image, const ArrayView& result, Interpolation method) {
  using Sum = ResizedRows<T>::Sum;
  constexpr bool kIsBytes = std::is_same_v<T, std::uint8_t>;
  const Shape &from = image.shape(), &to = result.shape();
  if (method == Interpolation::area && from[0] == 2 * to[0] && from[1] == 2 * to[1]) method = Interpolation::linear;
  const bool averages = method == Interpolation::area && from[0] >= to[0] && from[1] >= to[1];
  const Taps down = taps_for(method, averages, kIsBytes, from[0], to[0]);
  const Taps across = taps_for(method, averages, kIsBytes, from[1], to[1]);
  const std::int64_t length = to[1] * to[2];
  ResizedRows<T> rows(image, across, std::min<std::int64_t>(down.count, 8));
  std::vector<Sum> buffer(length);
  Sum* const sums = buffer.data();
  for (std::int64_t y = 0; y < to[0]; ++y) {
    T* const out = result.data<T>() + y * length;
    const float* const weights = &down.weights[y * down.count];
    if constexpr (kIsBytes) {
      if (down.count == 2 && !averages) {
        const float *const upper = rows[down.first[y]], *const lower = rows[down.first[y] + 1];
        vectorized([=] { blend_bytes(upper, lower, weights, out, length); });
        continue;
      }
    }
    std::fill_n(sums, length, 0);
    for (std::int64_t k = 0; k < down.count; ++k) {
      const Sum weight = weights[k], *const row = rows[down.first[y] + k];
      for (std::int64_t i = 0; i < length; ++i) sums[i] += weight * row[i];
    }
    if constexpr (kIsBytes) {
      vectorized([=] { round_to_bytes(sums, out, length); });
    } else {
      std::copy_n(sums, length, out);
    }
  }
}

}  // namespace

NDArray resize_image(const NDArray& image, std::int64_t height, std::int64_t width, Interpolation method) {
  check_has_values(image);
  if (image.ndim() != 3 || image.size() == 0 || image.context().is_gpu()) {
    fail(ErrorKind::value,
         "imresize: expected an image of (height, width, channels) on the CPU, got shape {} on {}", image.shape(),
         image.context());
  }
  if (height < 1 || width < 1)
    fail(ErrorKind::value, "imresize: expected a positive width and height, got {} and {}", width, height);
  NDArray result = empty({height, width, image.shape()[2]}, cpu(), image.dtype());
  switch (image.dtype()) {
    case DType::uint8: resize_into<std::uint8_t>(view_of(image), view_of(result), method); break;
    case DType::float32: resize_into<float>(view_of(image), view_of(result), method); break;
    case DType::float64: resize_into<double>(view_of(image), view_of(result), method); break;
    default: fail(ErrorKind::type, "imresize: expected uint8, float32 or float64, got {}", image.dtype());
  }
  return result;
}

}  // namespace ndrt::detail
