// The CPU's depthwise convolutions, on channels that lie first. oneDNN would reorder each array, which takes longer
// than these few terms do. A channel of an image is copied to a padded buffer in which every tap is one offset, so
// that the whole channel is one long row of vectors.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "ops/convolution/choice.h"

namespace ndrt::detail {
namespace {

using Spatial = ConvolutionShape::Spatial;
using Offsets = std::vector<std::int64_t>;

/// How many elements past its end a loop over vectors may read or write.
constexpr std::int64_t kOverrun = 16;

/// The buffer for a channel of x. It has a grid for each phase, which is a position's remainders by the strides.
/// The buffer for a channel of y is one such grid.
struct Grids {
  explicit Grids(const ConvolutionShape& shape) : stride(shape.stride) {
    for (int i = 2; i >= 0; --i) {
      pitch[i] = size;
      size *= ceil_div(shape.input[i] + 2 * shape.pad[i], stride[i]);
      x_begin += shape.pad[i] / stride[i] * pitch[i];
      x_end += (shape.input[i] - 1 + shape.pad[i]) / stride[i] * pitch[i];
      y_end += (shape.output[i] - 1) * pitch[i];
    }
  }

  /// The offsets of `counts` positions on each axis, `steps` apart from `starts` on.
  Offsets of_x(const Spatial& counts, const Spatial& starts, const Spatial& steps) const {
    const Spatial phase_pitch{size * stride[2] * stride[1], size * stride[2], size};
    return of_box(counts, [&](int i, std::int64_t index) {
      const std::int64_t position = starts[i] + index * steps[i];
      return stride[i] == 1 ? position * pitch[i]
                            : position % stride[i] * phase_pitch[i] + position / stride[i] * pitch[i];
    });
  }

  Offsets of_y(const Spatial& counts) const {
    return of_box(counts, [&](int i, std::int64_t index) { return index * pitch[i]; });
  }

  template <class Offset>
  static Offsets of_box(const Spatial& counts, const Offset& offset) {
    Offsets offsets;
    offsets.reserve(volume(counts));
    for (std::int64_t d = 0; d < counts[0]; ++d) {
      for (std::int64_t h = 0; h < counts[1]; ++h) {
        for (std::int64_t w = 0; w < counts[2]; ++w) offsets.push_back(offset(0, d) + offset(1, h) + offset(2, w));
      }
    }
    return offsets;
  }

  Spatial stride;
  Spatial pitch{};
  std::int64_t size = 1;  ///< Of one grid.
  // The part of a grid that has more than padding.
  std::int64_t x_begin = 0;
  std::int64_t x_end = 1;
  std::int64_t y_end = 1;
};

/// A call of memcpy would take longer than a short row does.
template <class T>
void copy_row(T* __restrict to, const T* __restrict from, std::int64_t count) {
  const auto in_pieces = [&]<std::int64_t Length> {
    for (std::int64_t i = 0; i < count - Length; i += Length) std::memcpy(to + i, from + i, Length * sizeof(T));
    std::memcpy(to + count - Length, from + count - Length, Length * sizeof(T));
  };
  if (count >= 8) return in_pieces.template operator()<8>();
  count >= 4 ? in_pieces.template operator()<4>() : in_pieces.template operator()<1>();
}

/// Where the elements of a dense channel lie in its buffer.
struct Placement {
  template <bool ToBuffer, class T>
  void move(T* channel, T* buffer) const {
    const std::int64_t step = std::ssize(phases);
    for (const std::int64_t row : rows) {
      for (std::int64_t first = 0; first < step; ++first) {
        T* __restrict const spread = channel + first;
        T* __restrict const packed = buffer + row + phases[first];
        const std::int64_t count = first < width % step ? width / step + 1 : width / step;
        const auto move_each = [&](auto distance) {
          for (std::int64_t i = 0; i < count; ++i)
            ToBuffer ? packed[i] = spread[i * distance] : spread[i * distance] = packed[i];
        };
        if (step == 1) {
          ToBuffer ? copy_row(packed, spread, width) : copy_row(spread, packed, width);
        } else {
          step == 2 ? move_each(std::integral_constant<int, 2>()) : move_each(step);
        }
      }
      channel += width;
    }
  }

  std::int64_t width;
  Offsets rows;
  Offsets phases;  ///< Of a row's first elements, up to the stride. The later ones follow those.
};

template <class T>
class Depthwise {
 public:
  Depthwise(const ConvolutionShape& shape, const ConvolutionOperands& operands)
      : shape_(shape),
        grids_(shape),
        readers_(shape.filters / shape.groups),
        taps_(grids_.of_x(shape.kernel, {}, shape.dilate)),
        in_x_{shape.input[2],
              grids_.of_x({shape.input[0], shape.input[1], 1}, {shape.pad[0], shape.pad[1], 0}, {1, 1, 1}),
              grids_.of_x({1, 1, std::min(shape.stride[2], shape.input[2])}, {0, 0, shape.pad[2]}, {1, 1, 1})},
        in_y_{shape.output[2], grids_.of_y({shape.output[0], shape.output[1], 1}), {0}},
        x_(operands.x->data<T>()),
        weight_(operands.weight->data<T>()),
        y_(operands.y->data<T>()),
        bias_(operands.bias == nullptr ? nullptr : operands.bias->data<T>()) {}

  void forward() const {
    std::vector<Term> terms;
    for (std::int64_t tap = 0; tap < std::ssize(taps_); ++tap) terms.push_back({taps_[tap], tap});
    share(shape_.batch * shape_.channels, 1, [&](std::int64_t plane, T* x, T* y) {
      in_x_.move<true>(x_ + plane * volume(shape_.input), x);
      for (std::int64_t i = plane * readers_; i < (plane + 1) * readers_; ++i) {
        const std::int64_t filter = i % shape_.filters;
        gather(y, grids_.y_end, x, terms, weight_ + filter * std::ssize(taps_),
               bias_ == nullptr ? T{0} : bias_[filter]);
        in_y_.move<false>(y_ + i * volume(shape_.output), y);
      }
    });
  }

  void data() const {
    std::vector<std::vector<Term>> phases(volume(shape_.stride));
    for (std::int64_t i = 0; i < readers_ * std::ssize(taps_); ++i) {
      const std::int64_t tap = taps_[i % std::ssize(taps_)];
      phases[tap / grids_.size].push_back({i / std::ssize(taps_) * y_pitch() - tap % grids_.size, i});
    }
    share(shape_.batch * shape_.channels, 1, [&](std::int64_t plane, T* x, T* y) {
      const std::int64_t channel = plane % shape_.channels;
      for (std::int64_t i = 0; i < readers_; ++i)
        in_y_.move<true>(y_ + (plane * readers_ + i) * volume(shape_.output), y + i * y_pitch());
      for (std::int64_t i = 0; i < std::ssize(phases); ++i) {
        gather(x + i * grids_.size + grids_.x_begin, grids_.x_end - grids_.x_begin, y + grids_.x_begin, phases[i],
               weight_ + channel * readers_ * std::ssize(taps_), bias_ == nullptr ? T{0} : bias_[channel]);
      }
      in_x_.move<false>(x_ + plane * volume(shape_.input), x);
    });
  }

  void weight() const {
    share(shape_.filters, shape_.batch, [&](std::int64_t filter, T* x, T* y) {
      // The lanes are added up last.
      std::vector<T> totals(taps_.size() * kLanes);
      for (std::int64_t n = 0; n < shape_.batch; ++n) {
        in_x_.move<true>(x_ + (n * shape_.channels + filter / readers_) * volume(shape_.input), x);
        in_y_.move<true>(y_ + (n * shape_.filters + filter) * volume(shape_.output), y);
        std::size_t tap = 0;
        for (; tap + 9 <= taps_.size(); tap += 9) correlate<9>(&totals[tap * kLanes], x, y, &taps_[tap]);
        for (; tap + 4 <= taps_.size(); tap += 4) correlate<4>(&totals[tap * kLanes], x, y, &taps_[tap]);
        for (; tap < taps_.size(); ++tap) correlate<1>(&totals[tap * kLanes], x, y, &taps_[tap]);
      }
      for (std::int64_t tap = 0; tap < std::ssize(taps_); ++tap) {
        T total = 0;
        for (int lane = 0; lane < kLanes; ++lane) total += totals[tap * kLanes + lane];
        weight_[filter * std::ssize(taps_) + tap] = total;
      }
    });
  }

 private:
  static constexpr std::int64_t kLanes = 32 / sizeof(T);
  // From a scalar loop, the compiler keeps no sums in registers.
  using Vector [[gnu::vector_size(32), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;

  struct Term {
    std::int64_t offset;
    std::int64_t weight;
  };

  /// Before each channel of y is a grid of zeros, which the data pass reads.
  std::int64_t y_pitch() const { return 2 * grids_.size + kOverrun; }

  /// Calls `body(i, x, y)` for each i below `count`, with its thread's buffers. What it does not write stays zero.
  template <class Body>
  void share(std::int64_t count, std::int64_t planes_each, const Body& body) const {
    const std::int64_t x_size = grids_.size * volume(shape_.stride) + kOverrun;
    const std::int64_t work = planes_each * (x_size + grids_.size * std::ssize(taps_) / 8);
    parallel_for(count, grain_for(work), [&](std::int64_t begin, std::int64_t end) {
      std::vector<T> buffers(x_size + readers_ * y_pitch());
      vectorized([&] {
        for (std::int64_t i = begin; i < end; ++i) body(i, buffers.data(), &buffers[x_size + grids_.size]);
      });
    });
  }

  template <int Vectors>
  static void gather_vectors(T* result, const T* source, const std::vector<Term>& terms, const T* weights, T bias) {
    Vector sums[Vectors] = {};
    for (const Term& term : terms) {
      const T factor = weights[term.weight];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        sums[v] += factor * *reinterpret_cast<const Vector*>(source + term.offset + v * kLanes);
    }
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) *reinterpret_cast<Vector*>(result + v * kLanes) = sums[v] + bias;
  }

  static void gather(T* result, std::int64_t count, const T* source, const std::vector<Term>& terms,
                     const T* weights, T bias) {
    std::int64_t i = 0;
    for (; i + 6 * kLanes < count; i += 8 * kLanes) gather_vectors<8>(result + i, source + i, terms, weights, bias);
    for (; i < count; i += 2 * kLanes) gather_vectors<2>(result + i, source + i, terms, weights, bias);
  }

  /// Between the rows of y its buffer is zero.
  template <int Taps>
  void correlate(T* totals, const T* x, const T* y, const std::int64_t* taps) const {
    // A longer sum would lose digits.
    constexpr std::int64_t kRun = 1024 * kLanes;
    for (std::int64_t begin = 0; begin < grids_.y_end; begin += kRun) {
      Vector sums[Taps] = {};
      for (std::int64_t i = begin; i < std::min(begin + kRun, grids_.y_end); i += kLanes) {
        const Vector factors = *reinterpret_cast<const Vector*>(y + i);
#pragma GCC unroll 9
        for (int t = 0; t < Taps; ++t) sums[t] += factors * *reinterpret_cast<const Vector*>(x + taps[t] + i);
      }
#pragma GCC unroll 9
      for (int t = 0; t < Taps; ++t) *reinterpret_cast<Vector*>(totals + t * kLanes) += sums[t];
    }
  }

  const ConvolutionShape& shape_;
  Grids grids_;
  std::int64_t readers_;  ///< The filters of a channel.
  Offsets taps_;
  Placement in_x_;
  Placement in_y_;
  T* x_;
  T* weight_;
  T* y_;
  const T* bias_;
};

std::optional<std::int64_t> workspace(ConvolutionPass /*pass*/, const ConvolutionShape& shape, DType /*dtype*/,
                                      Context /*context*/) {
  if (!is_depthwise(shape) || shape.channels_last) return std::nullopt;
  // Each thread has buffers of its own, which must be small, and not nearly all padding.
  double padded = 1;
  for (int i = 0; i < 3; ++i)
    padded *= static_cast<double>(round_up(shape.input[i] + 2 * shape.pad[i], shape.stride[i]));
  const auto most = std::min(0x1p20, 64 * static_cast<double>(volume(shape.input) + volume(shape.output)));
  if (padded > most || Grids(shape).y_end > 4 * volume(shape.output)) return std::nullopt;
  return 0;
}

template <class T>
void run_as(ConvolutionPass pass, const Depthwise<T>& passes) {
  if (pass == ConvolutionPass::forward) return passes.forward();
  pass == ConvolutionPass::data ? passes.data() : passes.weight();
}

bool run(const KernelCall& /*call*/, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  operands.x->dtype() == DType::float64 ? run_as(pass, Depthwise<double>(shape, operands))
                                        : run_as(pass, Depthwise<float>(shape, operands));
  return true;
}

}  // namespace

const ConvolutionBackend& depthwise_on_cpu() {
  static constexpr ConvolutionBackend kBackend{workspace, run};
  return kBackend;
}

}  // namespace ndrt::detail
