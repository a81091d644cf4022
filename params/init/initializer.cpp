#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/random.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>
#include <ndrt/params/initializer.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>

#include "ops/internal/reshape.h"
#include "ops/internal/tape.h"
#include "params/internal/files/loading.h"
#include "params/internal/name_pattern.h"
#include "params/internal/narrowing.h"
#include "params/internal/parameter_loading.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::init {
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

Initializer::Fill xavier_fill(const char* title, std::string_view rnd_type, std::string_view factor_type,
                              double magnitude) {
  if (rnd_type != "uniform" && rnd_type != "gaussian") {
    fail(ErrorKind::value, "Xavier: expected rnd_type 'uniform' or 'gaussian', got '{}'", rnd_type);
  }
  if (factor_type != "avg" && factor_type != "in" && factor_type != "out") {
    fail(ErrorKind::value, "{}: expected factor_type 'avg', 'in' or 'out', got '{}'", title, factor_type);
  }
  const auto draw = rnd_type == "uniform" ? draw_uniform : draw_normal;
  double share_of_in = 0.5;
  if (factor_type != "avg") share_of_in = factor_type == "in" ? 1 : 0;
  return [=](std::string_view, const NDArray& array) {
    const Shape& shape = array.shape();
    if (shape.size() < 2) {
      fail(ErrorKind::value,
           "{} needs two axes or more, got shape {}; give this parameter an initializer of its own, such as "
           "Zero()",
           title, shape);
    }
    if (array.size() == 0) return;
    const auto field = static_cast<double>(detail::checked_size({shape.begin() + 2, shape.end()}));
    const double fan_in = static_cast<double>(shape[1]) * field;
    const double fan_out = static_cast<double>(shape[0]) * field;
    draw(array, std::sqrt(magnitude / (share_of_in * fan_in + (1 - share_of_in) * fan_out)));
  };
}

Initializer::Fill constant_fill(const Operand& value) {
  return [value](std::string_view name, const NDArray& array) {
    detail::require_fit(value, array.dtype(), name);
    const bool stays = detail::view_of(value).is_number();
    NDArray{array} = stays ? NDArray(value) : value.as_in_context(array.context());
  };
}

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

Initializer::Fill orthogonal_fill(double scale, std::string_view rand_type) {
  if (rand_type != "uniform" && rand_type != "normal") {
    fail(ErrorKind::value, "Orthogonal: expected rand_type 'uniform' or 'normal', got '{}'", rand_type);
  }
  const auto draw = rand_type == "uniform" ? draw_uniform : draw_normal;
  return [=](std::string_view, const NDArray& array) {
    if (array.ndim() == 0) fail(ErrorKind::value, "Orthogonal needs one axis or more, got shape ()");
    if (!is_floating(array.dtype())) fail(ErrorKind::type, "expected a floating dtype, got {}", array.dtype());
    if (array.size() == 0) return;
    const std::int64_t rows = array.shape()[0];
    const std::int64_t columns = array.size() / rows;
    const NDArray wide = empty({std::min(rows, columns), std::max(rows, columns)}, array.context(), DType::float64);
    draw(wide, 1);
    orthonormalize_rows(wide);
    wide *= scale;
    detail::reshape_exactly(rows > columns ? transpose(wide) : wide, array.shape()).copyto(array);
  };
}

Initializer::Fill lstm_bias_fill(double forget_bias) {
  return [=](std::string_view, const NDArray& array) {
    if (array.ndim() == 0 || array.shape()[0] % 4 != 0) {
      fail(ErrorKind::value, "LSTMBias needs four gates of one size along the first axis, got shape {}",
           array.shape());
    }
    const std::int64_t units = array.shape()[0] / 4;
    NDArray{array} = 0;
    array[Slice{units, 2 * units}] = forget_bias;
  };
}

void fill_bilinear(std::string_view name, const NDArray& target) {
  const Shape& shape = target.shape();
  if (shape.size() != 4) fail(ErrorKind::value, "Bilinear needs four axes, got shape {}", shape);
  const std::int64_t factor = (shape[3] + 1) / 2;
  const auto tent = [&](std::int64_t position) {
    return 1 - std::abs(static_cast<double>(2 * (position - factor) + 1 + factor % 2)) / (2.0 * factor);
  };
  std::vector<double> kernel;
  for (std::int64_t y = 0; y < shape[2]; ++y) {
    for (std::int64_t x = 0; x < shape[3]; ++x) kernel.push_back(tent(y) * tent(x));
  }
  constant_fill(array(kernel, {shape[2], shape[3]}, cpu()))(name, target);
}

/// A number, or nested lists of them, as Python's json module writes it.
std::string to_json(const NDArray& values) {
  if (values.ndim() > 0) {
    std::vector<std::string> entries;
    for (std::int64_t i = 0; i < values.shape()[0]; ++i) entries.push_back(to_json(values[i]));
    return fmt::format("[{}]", fmt::join(entries, ", "));
  }
  if (values.dtype() == DType::uint64) return fmt::to_string(values.item<std::uint64_t>());
  if (!is_floating(values.dtype())) return fmt::to_string(values.item<std::int64_t>());
  const auto number = values.item<double>();
  if (!std::isfinite(number)) fail(ErrorKind::value, "dumps: JSON cannot hold {}", number);
  return fmt::to_string(number);
}

std::function<std::string()> json_form(const char* name, std::string arguments = {}) {
  return [name, arguments = std::move(arguments)] { return fmt::format(R"(["{}", {{{}}}])", name, arguments); };
}

double finite(const char* initializer, const char* name, double value) {
  if (!std::isfinite(value)) fail(ErrorKind::value, "{}: expected a finite {}, got {}", initializer, name, value);
  return value;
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

std::string Initializer::dumps() const {
  if (!json_) fail(ErrorKind::state, "dumps: Mixed, Load, an empty initializer and your own have no JSON form");
  return json_();
}

Xavier::Xavier(std::string_view rnd_type, std::string_view factor_type, double magnitude)
    : Initializer(xavier_fill("Xavier", rnd_type, factor_type, checked("Xavier", "magnitude", magnitude)),
                  json_form("xavier", fmt::format(R"("rnd_type": "{}", "factor_type": "{}", "magnitude": {})",
                                                  rnd_type, factor_type, magnitude))) {}

MSRAPrelu::MSRAPrelu(std::string_view factor_type, double slope)
    : Initializer(xavier_fill("MSRAPrelu", "gaussian", factor_type,
                              2 / (1 + std::pow(finite("MSRAPrelu", "slope", slope), 2))),
                  json_form("msraprelu", fmt::format(R"("factor_type": "{}", "slope": {})", factor_type, slope))) {}

Orthogonal::Orthogonal(double scale, std::string_view rand_type)
    : Initializer(orthogonal_fill(finite("Orthogonal", "scale", scale), rand_type),
                  json_form("orthogonal", fmt::format(R"("scale": {}, "rand_type": "{}")", scale, rand_type))) {}

LSTMBias::LSTMBias(double forget_bias)
    : Initializer(lstm_bias_fill(finite("LSTMBias", "forget_bias", forget_bias)),
                  json_form("lstmbias", fmt::format(R"("forget_bias": {})", forget_bias))) {}

Bilinear::Bilinear() : Initializer(fill_bilinear, json_form("bilinear")) {}

Uniform::Uniform(double scale)
    : Initializer([scale = checked("Uniform", "scale", scale)](
                      std::string_view, const NDArray& array) { draw_uniform(array, scale); },
                  json_form("uniform", fmt::format(R"("scale": {})", scale))) {}

Normal::Normal(double sigma)
    : Initializer([sigma = checked("Normal", "sigma", sigma)](std::string_view,
                                                              const NDArray& array) { draw_normal(array, sigma); },
                  json_form("normal", fmt::format(R"("sigma": {})", sigma))) {}

Constant::Constant(const Operand& value)
    : Initializer(constant_fill(value), [value] {
        return json_form("constant", R"("value": )" + to_json(value.detach().as_in_context(cpu())))();
      }) {
  detail::refuse_if_recorded(value, "the value of an initializer");
}

Zero::Zero() : Initializer(constant_fill(0), json_form("zero")) {}
One::One() : Initializer(constant_fill(1), json_form("one")) {}

Mixed::Mixed(const std::vector<std::string>& patterns, const std::vector<Initializer>& initializers)
    : Initializer([initializers, compiled = std::vector<detail::NamePattern>(patterns.begin(), patterns.end())](
                      std::string_view name, const NDArray& array) {
        for (std::size_t i = 0; i < compiled.size(); ++i) {
          if (compiled[i].matches_start_of(name)) return fill_of(initializers[i])(name, array);
        }
        fail(ErrorKind::value, "no pattern of Mixed matches; end its patterns with \".*\"");
      }) {
  if (patterns.size() != initializers.size() ||
      std::ranges::any_of(initializers, [](const Initializer& entry) { return !entry; })) {
    fail(ErrorKind::value, "Mixed: expected an initializer for each of {} patterns", patterns.size());
  }
}

Load::Load(const NamedArrays& arrays, const Initializer& default_init)
    : Initializer([by_name = detail::arrays_by_name(arrays), default_init](std::string_view name,
                                                                           const NDArray& array) {
        const auto found = by_name.find(name);
        if (found == by_name.end()) {
          if (default_init) return fill_of(default_init)(name, array);
          fail(ErrorKind::not_found, "Load has no array of that name, and no default_init");
        }
        if (!found->second.defined())
          fail(ErrorKind::value, "its entry in the file has no values that ndrt can read");
        if (found->second.shape() != array.shape()) {
          fail(ErrorKind::value, "it has shape {}, but Load's array has {}", array.shape(), found->second.shape());
        }
        detail::require_fit(found->second, array.dtype(), name);
        found->second.copyto(array);
      }) {}

Load::Load(const std::filesystem::path& path, const Initializer& default_init)
    : Load(detail::load_all_but_foreign(detail::OpenFile(path, file_limits())), default_init) {}

}  // namespace ndrt::init
