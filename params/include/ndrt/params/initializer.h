#pragma once

#include <ndrt/params/files.h>

#include <functional>

namespace ndrt::init {

/// Gives a parameter its first values, on the parameter's own device. It is a value: copy it freely.
class NDRT_API Initializer {
 public:
  using Fill = std::function<void(std::string_view name, const NDArray& array)>;

  /// None, which leaves the choice to the parameter or to the default.
  Initializer() = default;
  /// Your own. In a parameter, the elements that `fill` does not write are 0.
  explicit Initializer(Fill fill) : fill_(std::move(fill)) {}

  explicit operator bool() const { return static_cast<bool>(fill_); }

  /// An error names the parameter.
  void operator()(std::string_view name, const NDArray& array) const;

  /// The function that fills, whose errors do not name the parameter.
  const Fill& fill() const { return fill_; }

  /// MXNet's JSON form, which `create` reads. Mixed, Load and your own have none, and throw.
  std::string dumps() const;

 protected:
  Initializer(Fill fill, std::function<std::string()> json) : fill_(std::move(fill)), json_(std::move(json)) {}

 private:
  Fill fill_;
  std::function<std::string()> json_;
};

/// From a name in any letter case, such as "zeros", or from the JSON form: `["uniform", {"scale": 0.1}]`.
/// Text of more than 4 MiB is refused.
NDRT_API Initializer create(std::string_view text);

/// Draws with variance `magnitude` / (3 * factor) if uniform, or `magnitude` / factor if gaussian.
struct NDRT_API Xavier : Initializer {
  static constexpr const char* kRndType = "uniform";
  static constexpr const char* kFactorType = "avg";
  static constexpr int kMagnitude = 3;

  /// `rnd_type` is "uniform" or "gaussian". `factor_type` is "avg", "in" or "out", of the two fans.
  explicit Xavier(std::string_view rnd_type = kRndType, std::string_view factor_type = kFactorType,
                  double magnitude = kMagnitude);
};

/// A gaussian Xavier with magnitude 2 / (1 + slope^2).
struct NDRT_API MSRAPrelu : Initializer {
  static constexpr double kSlope = 0.25;

  explicit MSRAPrelu(std::string_view factor_type = Xavier::kFactorType, double slope = kSlope);
};

/// `scale` times a random matrix, of the first axis by the rest, whose rows or columns are orthonormal.
struct NDRT_API Orthogonal : Initializer {
  static constexpr double kScale = 1.414;
  static constexpr const char* kRandType = "uniform";

  /// `rand_type` is "uniform" or "normal".
  explicit Orthogonal(double scale = kScale, std::string_view rand_type = kRandType);
};

/// Zeros, but for an LSTM's forget gate: the second quarter.
struct NDRT_API LSTMBias : Initializer {
  static constexpr double kForgetBias = 1;

  explicit LSTMBias(double forget_bias = kForgetBias);
};

/// The kernel of a bilinear upsampling, over the last two of four axes.
struct NDRT_API Bilinear : Initializer {
  Bilinear();
};

/// The initializer of the first regular expression that matches at the start of the parameter's name.
struct NDRT_API Mixed : Initializer {
  Mixed(const std::vector<std::string>& patterns, const std::vector<Initializer>& initializers);
};

/// Copies the array of the parameter's name, with or without "arg:" or "aux:". Other names go to `default_init`.
struct NDRT_API Load : Initializer {
  explicit Load(const NamedArrays& arrays, const Initializer& default_init = {});
  explicit Load(const std::filesystem::path& path, const Initializer& default_init = {});
};

/// From [-scale, scale).
struct NDRT_API Uniform : Initializer {
  static constexpr double kScale = 0.07;

  explicit Uniform(double scale = kScale);
};

struct NDRT_API Normal : Initializer {
  static constexpr double kSigma = 0.01;

  explicit Normal(double sigma = kSigma);
};

/// A number, or an array that broadcasts to the parameter.
struct NDRT_API Constant : Initializer {
  explicit Constant(const Operand& value);
};

struct NDRT_API Zero : Initializer {
  Zero();
};

struct NDRT_API One : Initializer {
  One();
};

}  // namespace ndrt::init
