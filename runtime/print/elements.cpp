// The digits of an array's elements, as NumPy chooses them.

#include "runtime/print/elements.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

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
      double parsed = 0;
      std::from_chars(nearest.data(), nearest.data() + nearest.size(), parsed);
      // Above a power of two the gap is wider, so the next decimal up may fit where the nearest does not.
      for (const double x : {parsed, parsed + std::pow(10.0, parse_decimal(nearest).exponent - digits)}) {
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
bool needs_exponents(std::span<const T> values, bool suppress) {
  Compute<T> least = INFINITY;
  Compute<T> most = 0;
  for (const Compute<T> value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  // NumPy compares in the array's own type.
  return most > 0 &&
         (most >= kLargeValue<T> || (!suppress && (least < T(Compute<T>(1e-4)) || T(most / least) > 1000)));
}

/// As in NumPy, a NaN shows no sign.
std::string non_finite_text(double value) { return std::isnan(value) ? "nan" : fmt::to_string(value); }

Decimal rounded(double value, std::size_t digits, bool scientific) {
  return parse_decimal(scientific ? fmt::format("{:.{}e}", value, digits) : fmt::format("{:.{}f}", value, digits));
}

/// The shortest form of `value`, rounded if that has more than `precision` digits after the point.
template <class T>
Decimal decimal_of(T value, std::size_t precision, bool scientific) {
  const Decimal decimal = scientific ? shortest(value) : without_exponent(shortest(value));
  return decimal.fraction.size() > precision ? rounded(value, precision, scientific) : decimal;
}

template <class T>
std::vector<std::string> format_reals(std::span<const T> values, const PrintOptions& options) {
  const bool scientific = needs_exponents(values, options.suppress);
  std::vector<Decimal> decimals(values.size());
  std::size_t fraction_width = 0;
  std::size_t exponent_width = 3;  // With the sign.
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(static_cast<double>(values[i]))) continue;
    decimals[i] = decimal_of(values[i], options.precision, scientific);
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
      if (decimal.fraction.size() < fraction_width) decimal = rounded(values[i], fraction_width, true);
      texts.push_back(fmt::format("{}.{:0<{}}e{:+0{}}", decimal.whole, decimal.fraction, fraction_width,
                                  decimal.exponent, exponent_width));
    } else {
      texts.push_back(fmt::format("{}.{:<{}}", decimal.whole, decimal.fraction, fraction_width));
    }
  }
  return texts;
}

template <class T>
std::string real_text(T element, const PrintOptions& options) {
  const double value = element;
  if (!std::isfinite(value)) return non_finite_text(value);
  const double large = sizeof(T) == 8 ? 1e16 : kLargeValue<T>;
  const bool scientific = value != 0 && ((!options.suppress && std::abs(value) < 1e-4) || std::abs(value) >= large);
  const bool is_shortened = options.suppress || options.precision < PrintOptions().precision;
  const Decimal decimal = decimal_of(element, is_shortened ? options.precision : SIZE_MAX, scientific);
  if (scientific) {
    return fmt::format("{}{}{}e{:+03}", decimal.whole, decimal.fraction.empty() ? "" : ".", decimal.fraction,
                       decimal.exponent);
  }
  return decimal.whole + "." + (decimal.fraction.empty() ? "0" : decimal.fraction);
}

template <std::integral T>
std::string integer_text(T element) {
  if (std::is_same_v<T, bool>) return element != 0 ? "True" : "False";
  return std::to_string(element);
}

}  // namespace

std::vector<std::string> format_elements(const ArrayView& values, const PrintOptions& options,
                                         const FormatReal& format) {
  std::vector<std::string> texts = visit_dtype(values.dtype(), [&]<class T>(T) {
    const std::span<const T> elements(values.data<T>(), values.size());
    std::vector<std::string> each;
    if constexpr (std::is_integral_v<T>) {
      for (const T element : elements) each.push_back(integer_text(element));
    } else if (format) {
      for (const T element : elements) each.push_back(format(element));
    } else {
      each = format_reals(elements, options);
    }
    return each;
  });
  std::size_t width = values.dtype() == DType::bool_ ? 5 : 0;
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

std::string format_scalar(const ArrayView& value, const PrintOptions& options, const FormatReal& format) {
  return visit_dtype(value.dtype(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return integer_text(*value.data<T>());
    } else {
      return format ? format(*value.data<T>()) : real_text(*value.data<T>(), options);
    }
  });
}

}  // namespace ndrt::detail
