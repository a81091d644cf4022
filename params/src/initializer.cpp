#include <ndrt/ops/autograd.h>
#include <ndrt/ops/random.h>
#include <ndrt/params/initializer.h>

#include <cmath>

#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::init {
namespace {

using detail::fail;

double checked(const char* initializer, const char* name, double value) {
  if (!(value >= 0 && std::isfinite(value))) {
    fail(ErrorKind::value, "{}: expected a finite {} of 0 or more, got {}", initializer, name, value);
  }
  return value;
}

void draw_uniform(const NDArray& array, double scale) {
  random::uniform(array.shape(), array.context(), {-scale, scale, array.dtype()}, array);
}

void draw_normal(const NDArray& array, double scale) {
  random::normal(array.shape(), array.context(), {0, scale, array.dtype()}, array);
}

Initializer::Fill xavier_fill(std::string_view rnd_type, std::string_view factor_type, double magnitude) {
  if (rnd_type != "uniform" && rnd_type != "gaussian") {
    fail(ErrorKind::value, "Xavier: expected rnd_type 'uniform' or 'gaussian', got '{}'", rnd_type);
  }
  if (factor_type != "avg" && factor_type != "in" && factor_type != "out") {
    fail(ErrorKind::value, "Xavier: expected factor_type 'avg', 'in' or 'out', got '{}'", factor_type);
  }
  const auto draw = rnd_type == "uniform" ? draw_uniform : draw_normal;
  double share_of_in = 0.5;
  if (factor_type != "avg") share_of_in = factor_type == "in" ? 1 : 0;
  return [=](std::string_view, const NDArray& array) {
    const Shape& shape = array.shape();
    if (shape.size() < 2) {
      fail(ErrorKind::value,
           "Xavier needs two axes or more, got shape {}; give this parameter an initializer of its own, such as "
           "Zero()",
           shape);
    }
    if (array.size() == 0) return;
    const auto field = static_cast<double>(detail::checked_size({shape.begin() + 2, shape.end()}));
    const double fan_in = static_cast<double>(shape[1]) * field;
    const double fan_out = static_cast<double>(shape[0]) * field;
    draw(array, std::sqrt(magnitude / (share_of_in * fan_in + (1 - share_of_in) * fan_out)));
  };
}

}  // namespace

void Initializer::operator()(std::string_view name, const NDArray& array) const {
  if (!fill_) fail(ErrorKind::state, "cannot initialize '{}' with an empty initializer", name);
  const autograd::Pause pause;
  try {
    fill_(name, array);
  } catch (const Error& error) {
    fail(error.kind(), "cannot initialize '{}': {}", name, error.what());
  }
}

Xavier::Xavier(std::string_view rnd_type, std::string_view factor_type, double magnitude)
    : Initializer(xavier_fill(rnd_type, factor_type, checked("Xavier", "magnitude", magnitude))) {}

Uniform::Uniform(double scale)
    : Initializer([scale = checked("Uniform", "scale", scale)](std::string_view, const NDArray& array) {
        draw_uniform(array, scale);
      }) {}

Normal::Normal(double sigma)
    : Initializer([sigma = checked("Normal", "sigma", sigma)](std::string_view, const NDArray& array) {
        draw_normal(array, sigma);
      }) {}

Constant::Constant(const Operand& value)
    : Initializer([value](std::string_view, const NDArray& array) {
        const bool stays = detail::view_of(value).is_number();
        NDArray{array} = stays ? NDArray(value) : value.as_in_context(array.context());
      }) {}

}  // namespace ndrt::inline v1::init
