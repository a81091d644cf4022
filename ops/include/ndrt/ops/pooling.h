#pragma once

// Pools over one to three spatial axes. Data is (batch, channels, spatial axes...), with any strides.

#include <ndrt/ops/op.h>

namespace ndrt {

enum class PoolType { max, avg, sum, lp };

/// Which windows there are. `valid` has those that fit the padded data, and `full` one more if some of that is left
/// over. `same` is for one axis without `pad`, and has a window for each stride that starts in the data.
enum class PoolingConvention { valid, full, same };

struct PoolingOptions {
  Shape kernel = {};
  PoolType pool_type = PoolType::max;
  bool global_pool = false;  ///< One window takes the whole image, whatever `kernel`, `stride` and `pad` say.
  PoolingConvention pooling_convention = PoolingConvention::valid;
  Shape stride = {};                                   ///< 1 by default.
  Shape pad = {};                                      ///< On both sides. 0 by default.
  std::optional<std::int64_t> p_value = std::nullopt;  ///< For `lp`: 1, 2 or 3.
  /// Whether `avg` counts the padding in its divisor, as it does by default.
  std::optional<bool> count_include_pad = std::nullopt;
  /// "NWC", "NHWC" or "NDHWC" if the channels are the last axis of the data and of the result.
  std::optional<std::string> layout = std::nullopt;
};

/// In `max`, NaN wins, and the first of several highest elements gets the gradient.
NDRT_API NDArray pooling(const NDArray& x, const PoolingOptions& options, const NDArray& out = {});

/// The means over windows that cover each axis evenly. `output_size` has an entry for each spatial axis, or one for
/// all, or none for 1.
NDRT_API NDArray adaptive_avg_pooling(const NDArray& x, const Shape& output_size = {}, const NDArray& out = {});

struct LrnOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double knorm = 2;
};

/// Local response normalisation: x / (knorm + alpha / nsize * s)^beta, where s is the sum of the squares in the
/// `nsize` channels around an element. `nsize` is odd.
NDRT_API NDArray lrn(const NDArray& x, std::int64_t nsize, const LrnOptions& options = {});

}  // namespace ndrt
