// The initializers that have a record: their options, fills and constructors.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/random.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>

#include "ops/internal/fields.h"
#include "ops/internal/reshape.h"
#include "params/internal/initializer_records.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

/// For an options struct with a member `fill`.
template <class Options>
void fill_of(const void* options, std::string_view, const NDArray& array) {
  static_cast<const Options*>(options)->fill(array);
}

void draw_uniform(const NDArray& array, double scale) {
  random::uniform(array.shape(), array.context(), {-scale, scale, array.dtype()}, array);
}

void draw_normal(const NDArray& array, double scale) {
  random::normal(array.shape(), array.context(), {0, scale, array.dtype()}, array);
}

struct Uniform {
  double scale = init::Uniform::kScale;

  void fill(const NDArray& array) const { draw_uniform(array, scale); }
};

constexpr InitializerDef kUniform = {
    .name = "Uniform",
    .doc = "On [-scale, scale).",
    .options = describe_options<Uniform>(field<&Uniform::scale>("scale", "The bound.")),
    .not_negative = "scale",
    .fill = fill_of<Uniform>,
};

struct Normal {
  double sigma = init::Normal::kSigma;

  void fill(const NDArray& array) const { draw_normal(array, sigma); }
};

constexpr InitializerDef kNormal = {
    .name = "Normal",
    .doc = "Gaussian, with mean 0.",
    .options = describe_options<Normal>(field<&Normal::sigma>("sigma", "The standard deviation.")),
    .not_negative = "sigma",
    .fill = fill_of<Normal>,
};

/// At the scale sqrt(magnitude / factor).
void draw_xavier(const char* title, const NDArray& array, bool uniform, std::string_view factor_type,
                 double magnitude) {
  const Shape& shape = array.shape();
  if (shape.size() < 2) {
    fail(ErrorKind::value,
         "{} needs two axes or more, got shape {}; give this parameter an initializer of its own, such as "
         "Zero()",
         title, shape);
  }
  if (array.size() == 0) return;
  const auto field = static_cast<double>(checked_size({shape.begin() + 2, shape.end()}));
  const double fan_in = static_cast<double>(shape[1]) * field;
  const double fan_out = static_cast<double>(shape[0]) * field;
  const double factor = factor_type == "avg" ? (fan_in + fan_out) / 2 : factor_type == "in" ? fan_in : fan_out;
  (uniform ? draw_uniform : draw_normal)(array, std::sqrt(magnitude / factor));
}

template <class Options>
constexpr Field kFactorType = field<&Options::factor_type>(
    "factor_type", "The factor is the fan in, the fan out, or their average.", {"avg", "in", "out"});

struct Xavier {
  std::string rnd_type = init::Xavier::kRndType;
  std::string factor_type = init::Xavier::kFactorType;
  Attr magnitude = init::Xavier::kMagnitude;  ///< MXNet's JSON form shows that its default is an integer.

  void fill(const NDArray& array) const {
    draw_xavier("Xavier", array, rnd_type == "uniform", factor_type, to_operand(magnitude).item<double>());
  }
};

constexpr InitializerDef kXavier = {
    .name = "Xavier",
    .doc =
        "Draws at the scale s = sqrt(magnitude / factor). It needs two axes, so give a bias its own initializer.",
    .options = describe_options<Xavier>(
        field<&Xavier::rnd_type>("rnd_type", "On [-s, s), or with deviation s.", {"uniform", "gaussian"}),
        kFactorType<Xavier>, field<&Xavier::magnitude>("magnitude", "The numerator.")),
    .not_negative = "magnitude",
    .fill = fill_of<Xavier>,
};

struct Msra {
  std::string factor_type = init::Xavier::kFactorType;
  double slope = init::MSRAPrelu::kSlope;

  void fill(const NDArray& array) const {
    draw_xavier("MSRAPrelu", array, /*uniform=*/false, factor_type, 2 / (1 + std::pow(slope, 2)));
  }
};

constexpr InitializerDef kMsraPrelu = {
    .name = "MSRAPrelu",
    .doc = "A gaussian Xavier with magnitude 2 / (1 + slope ** 2).",
    .options =
        describe_options<Msra>(kFactorType<Msra>, field<&Msra::slope>("slope", "That of the PReLU, below 0.")),
    .fill = fill_of<Msra>,
};

/// Gram-Schmidt in place, by halves, so that the work is in matrix products.
void orthonormalize_rows(const NDArray& rows) {
  const std::int64_t count = rows.shape()[0];
  if (count == 1) {
    rows /= norm(rows);
    return;
  }
  const NDArray first = rows[Slice{0, count / 2}];
  const NDArray rest = rows[Slice{count / 2}];
  orthonormalize_rows(first);
  // The second pass removes what rounding left of the first.
  for (int pass = 0; pass < 2; ++pass) rest -= matmul(matmul(rest, transpose(first)), first);
  orthonormalize_rows(rest);
}

struct Orthogonal {
  double scale = init::Orthogonal::kScale;
  std::string rand_type = init::Orthogonal::kRandType;

  void fill(const NDArray& array) const {
    if (array.ndim() == 0) fail(ErrorKind::value, "Orthogonal needs one axis or more, got shape ()");
    if (!is_floating(array.dtype())) fail(ErrorKind::type, "expected a floating dtype, got {}", array.dtype());
    if (array.size() == 0) return;
    const std::int64_t rows = array.shape()[0];
    const std::int64_t columns = array.size() / rows;
    const NDArray wide = empty({std::min(rows, columns), std::max(rows, columns)}, array.context(), DType::float64);
    (rand_type == "uniform" ? draw_uniform : draw_normal)(wide, 1);
    orthonormalize_rows(wide);
    wide *= scale;
    reshape_exactly(rows > columns ? transpose(wide) : wide, array.shape()).copyto(array);
  }
};

constexpr InitializerDef kOrthogonal = {
    .name = "Orthogonal",
    .doc = "A random matrix, of the first axis by the rest, whose rows or columns are orthonormal.",
    .options = describe_options<Orthogonal>(
        field<&Orthogonal::scale>("scale", "Multiplies the matrix."),
        field<&Orthogonal::rand_type>("rand_type", "How it is first drawn.", {"uniform", "normal"})),
    .fill = fill_of<Orthogonal>,
};

struct LstmBias {
  double forget_bias = init::LSTMBias::kForgetBias;

  void fill(const NDArray& array) const {
    if (array.ndim() == 0 || array.shape()[0] % 4 != 0) {
      fail(ErrorKind::value, "LSTMBias needs four gates of one size along the first axis, got shape {}",
           array.shape());
    }
    const std::int64_t units = array.shape()[0] / 4;
    NDArray{array} = 0;
    array[Slice{units, 2 * units}] = forget_bias;
  }
};

constexpr InitializerDef kLstmBias = {
    .name = "LSTMBias",
    .doc = "Zeros, but for an LSTM's forget gate: the second quarter.",
    .options = describe_options<LstmBias>(field<&LstmBias::forget_bias>("forget_bias", "The forget gate's value.")),
    .fill = fill_of<LstmBias>,
};

void fill_bilinear(const void*, std::string_view name, const NDArray& target) {
  const Shape& shape = target.shape();
  if (shape.size() != 4) fail(ErrorKind::value, "Bilinear needs four axes, got shape {}", shape);
  const std::int64_t factor = (shape[3] + 1) / 2;
  const auto tent = [&](std::int64_t position) {
    return 1 - std::abs(static_cast<double>(2 * (position - factor) + 1 + factor % 2)) /
                   static_cast<double>(2 * factor);
  };
  std::vector<double> kernel;
  for (std::int64_t y = 0; y < shape[2]; ++y) {
    for (std::int64_t x = 0; x < shape[3]; ++x) kernel.push_back(tent(y) * tent(x));
  }
  fill_with(array(kernel, {shape[2], shape[3]}, cpu()), name, target);
}

constexpr InitializerDef kBilinear = {
    .name = "Bilinear",
    .doc = "The kernel of a bilinear upsampling, over the last two of four axes.",
    .fill = fill_bilinear,
};

constexpr InitializerDef kZero = {
    .name = "Zero",
    .alias = "zeros",
    .doc = "Zeros.",
    .fill = [](const void*, std::string_view name, const NDArray& array) { fill_with(0, name, array); },
};

constexpr InitializerDef kOne = {
    .name = "One",
    .alias = "ones",
    .doc = "Ones.",
    .fill = [](const void*, std::string_view name, const NDArray& array) { fill_with(1, name, array); },
};

/// From the value of each field, in order.
init::Initializer make(const InitializerDef& record, std::initializer_list<Attr> values = {}) {
  Attrs arguments;
  for (const Attr& value : values) arguments.push_back({record.options.fields[arguments.size()].name, value});
  return make_initializer(record, arguments);
}

}  // namespace

std::vector<const InitializerDef*> list_initializers() {
  return {&kBilinear, &kLstmBias, &kMsraPrelu, &kNormal, &kOne, &kOrthogonal, &kUniform, &kXavier, &kZero};
}

}  // namespace detail

namespace init {

using detail::make;
using std::string;

Uniform::Uniform(double scale) : Initializer(make(detail::kUniform, {scale})) {}
Normal::Normal(double sigma) : Initializer(make(detail::kNormal, {sigma})) {}
LSTMBias::LSTMBias(double forget_bias) : Initializer(make(detail::kLstmBias, {forget_bias})) {}
Bilinear::Bilinear() : Initializer(make(detail::kBilinear)) {}
Zero::Zero() : Initializer(make(detail::kZero)) {}
One::One() : Initializer(make(detail::kOne)) {}

Xavier::Xavier(std::string_view rnd_type, std::string_view factor_type, double magnitude)
    : Initializer(make(detail::kXavier, {string(rnd_type), string(factor_type), magnitude})) {}

MSRAPrelu::MSRAPrelu(std::string_view factor_type, double slope)
    : Initializer(make(detail::kMsraPrelu, {string(factor_type), slope})) {}

Orthogonal::Orthogonal(double scale, std::string_view rand_type)
    : Initializer(make(detail::kOrthogonal, {scale, string(rand_type)})) {}

}  // namespace init
}  // namespace ndrt
