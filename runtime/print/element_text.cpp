#include "runtime/print/element_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <span>

namespace ndrt::detail {
namespace {

constexpr int kPrecision = 8;

/// A finite number as `whole`.`fraction` times ten to the `exponent`.
struct Decimal {
  std::string whole;  ///< With the sign.
  std::string fraction;
  int exponent = 0;
};

Decimal parse_decimal(std::string_view text) {
  const std::size_t e = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), e);
  Decimal decimal{std::string(text.substr(0, point)),
                  std::string(point < e ? text.substr(point + 1, e - point - 1) : "")};
  decimal.fraction.erase(decimal.fraction.find_last_not_of('0') + 1);
  if (e < text.size()) decimal.exponent = std::stoi(std::string(text.substr(e + 1)));
  return decimal;
}

/// The fewest digits that tell `value` from its neighbours in T, with one before the point.
template <class T>
Decimal shortest(T value) {
  char text[32];
  if constexpr (kIsHalf<T>) {
    const double exact = value;
    const auto neighbour = [&](int step) {
      const double next = bit_cast<T>(static_cast<std::uint16_t>(value.bits + step));
      return std::isfinite(next) ? next : 2 * exact - bit_cast<T>(static_cast<std::uint16_t>(value.bits - 1));
    };
    if (exact == 0) return shortest(exact);
    const double low = std::abs(exact + neighbour(-1)) / 2;
    const double high = std::abs(exact + neighbour(1)) / 2;
    // A number halfway between two halves reads back as the even one.
    const auto reads_back = [&](double x) {
      return value.bits % 2 == 0 ? low <= x && x <= high : low < x && x < high;
    };
    for (int digits = 0;; ++digits) {
      const std::string nearest = fmt::format("{:.{}e}", std::abs(exact), digits);
      double rounded = 0;
      std::from_chars(nearest.data(), nearest.data() + nearest.size(), rounded);
      // Above a power of two the gap is wider, so the next decimal up may fit where the nearest does not.
      for (const double x : {rounded, rounded + std::pow(10.0, parse_decimal(nearest).exponent - digits)}) {
        if (reads_back(x)) return parse_decimal(fmt::format("{:.{}e}", std::copysign(x, exact), digits));
      }
    }
  } else {
    return parse_decimal({text, std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr});
  }
}

Decimal without_exponent(const Decimal& decimal) {
  const bool negative = decimal.whole[0] == '-';
  std::string digits = decimal.whole.substr(negative ? 1 : 0) + decimal.fraction;
  digits.insert(0, std::max(-decimal.exponent, 0), '0');
  const std::size_t point = std::max(decimal.exponent, 0) + 1;
  digits.resize(std::max(digits.size(), point), '0');
  return {(negative ? "-" : "") + digits.substr(0, point), digits.substr(point)};
}

/// Where NumPy turns to exponents: at ten to the number of digits that the type holds.
template <class T>
constexpr double kLargeValue = kIsHalf<T>       ? 1e3
                               : sizeof(T) == 4 ? 1e6
                                                : 1e8;

template <class T>
bool needs_exponents(std::span<const T> values) {
  Compute<T> least = INFINITY;
  Compute<T> most = 0;
  for (const Compute<T> value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  // NumPy compares in the array's own type.
  return most > 0 && (most >= kLargeValue<T> || least < T(Compute<T>(1e-4)) || T(most / least) > 1000);
}

/// As in NumPy, a NaN shows no sign.
std::string non_finite_text(double value) { return std::isnan(value) ? "nan" : fmt::to_string(value); }

template <class T>
std::vector<std::string> format_reals(std::span<const T> values) {
  const bool scientific = needs_exponents(values);
  const auto rounded = [&](double value, std::size_t digits) {
    return parse_decimal(scientific ? fmt::format("{:.{}e}", value, digits)
                                    : fmt::format("{:.{}f}", value, digits));
  };
  std::vector<Decimal> decimals(values.size());
  std::size_t fraction_width = 0;
  std::size_t exponent_width = 3;  // With the sign.
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(static_cast<double>(values[i]))) continue;
    decimals[i] = scientific ? shortest(values[i]) : without_exponent(shortest(values[i]));
    if (decimals[i].fraction.size() > kPrecision) decimals[i] = rounded(values[i], kPrecision);
    fraction_width = std::max(fraction_width, decimals[i].fraction.size());
    if (std::abs(decimals[i].exponent) >= 100) exponent_width = 4;
  }
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    Decimal& decimal = decimals[i];
    if (decimal.whole.empty()) {
      texts.push_back(non_finite_text(values[i]));
    } else if (scientific) {
      // Short mantissas are filled out with their true digits, not with zeros.
      if (decimal.fraction.size() < fraction_width) decimal = rounded(values[i], fraction_width);
      texts.push_back(fmt::format("{}.{:0<{}}e{:+0{}}", decimal.whole, decimal.fraction, fraction_width,
                                  decimal.exponent, exponent_width));
    } else {
      texts.push_back(fmt::format("{}.{:<{}}", decimal.whole, decimal.fraction, fraction_width));
    }
  }
  return texts;
}

template <class T>
std::string scalar_text(T element) {
  const double value = element;
  if (!std::isfinite(value)) return non_finite_text(value);
  const Decimal decimal = shortest(element);
  const double large = sizeof(T) == 8 ? 1e16 : kLargeValue<T>;
  if (value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= large)) {
    return fmt::format("{}{}{}e{:+03}", decimal.whole, decimal.fraction.empty() ? "" : ".", decimal.fraction,
                       decimal.exponent);
  }
  const Decimal plain = without_exponent(decimal);
  return plain.whole + "." + (plain.fraction.empty() ? "0" : plain.fraction);
}

template <std::integral T>
std::string scalar_text(T element) {
  if (std::is_same_v<T, bool>) return element != 0 ? "True" : "False";
  return std::to_string(element);
}

}  // namespace

std::vector<std::string> format_elements(const ArrayView& values) {
  std::vector<std::string> texts = visit_dtype(values.dtype(), [&]<class T>(T) {
    const std::span<const T> elements(values.data<T>(), values.size());
    if constexpr (std::is_integral_v<T>) {
      std::vector<std::string> wholes;
      for (const T element : elements) wholes.push_back(scalar_text(element));
      return wholes;
    } else {
      return format_reals(elements);
    }
  });
  std::size_t width = values.dtype() == DType::bool_ ? 5 : 0;
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

std::string format_scalar(const ArrayView& value) {
  return visit_dtype(value.dtype(), [&]<class T>(T) { return scalar_text(*value.data<T>()); });
}

}  // namespace ndrt::detail
