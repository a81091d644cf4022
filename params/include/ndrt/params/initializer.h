#pragma once

#include <ndrt/runtime/ndarray.h>

#include <functional>
#include <string_view>

namespace ndrt::inline v1::init {

/// Gives a parameter its first values, on the parameter's own device. It is a value: copy it freely.
class NDRT_API Initializer {
 public:
  using Fill = std::function<void(std::string_view name, const NDArray& array)>;

  /// None, which leaves the choice to the parameter or to the default.
  Initializer() = default;
  /// Your own. `fill` must write every element of `array`.
  explicit Initializer(Fill fill) : fill_(std::move(fill)) {}

  explicit operator bool() const { return static_cast<bool>(fill_); }

  /// An error names the parameter.
  void operator()(std::string_view name, const NDArray& array) const;

 private:
  Fill fill_;
};

/// Draws with variance `magnitude` / (3 * factor) if uniform, or `magnitude` / factor if gaussian.
struct NDRT_API Xavier : Initializer {
  /// `rnd_type` is "uniform" or "gaussian". `factor_type` is "avg", "in" or "out", of the two fans.
  explicit Xavier(std::string_view rnd_type = "uniform", std::string_view factor_type = "avg",
                  double magnitude = 3);
};

/// From [-scale, scale).
struct NDRT_API Uniform : Initializer {
  explicit Uniform(double scale = 0.07);
};

struct NDRT_API Normal : Initializer {
  explicit Normal(double sigma = 0.01);
};

/// A number, or an array that broadcasts to the parameter.
struct NDRT_API Constant : Initializer {
  explicit Constant(const Operand& value);
};

struct Zero : Constant {
  Zero() : Constant(0) {}
};

struct One : Constant {
  One() : Constant(1) {}
};

}  // namespace ndrt::inline v1::init
