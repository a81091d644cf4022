// An array's text, as NumPy's `str` writes it.

#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>
#include <span>

#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

// NumPy's defaults.
constexpr std::int64_t kMostElements = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;
constexpr int kPrecision = 8;

/// With many axes even the edges are too many to read, or to hold. It then shows fewer of each, down to one.
constexpr std::int64_t kMostShown = 1 << 21;

/// The shape of what is shown: a shortened axis keeps as many entries at one end as at the other.
Shape shown_shape(const NDArray& array) {
  Shape shown = array.shape();
  if (array.size() <= kMostElements) return shown;
  for (std::int64_t edge = kEdgeItems;; --edge) {
    for (std::int64_t& extent : shown) extent = std::min(extent, 2 * edge);
    if (edge == 1 || checked_size(shown) <= kMostShown) return shown;
  }
}

/// A view of just the elements that are shown. Each shortened axis becomes two, of which the first picks the end.
NDArray corners(const NDArray& array, const Shape& whole, const Shape& shown) {
  Shape shape;
  Shape strides;
  const auto add_axis = [&](std::int64_t extent, std::int64_t stride) {
    if (extent == 1) return;
    shape.push_back(extent);
    strides.push_back(stride);
  };
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const std::int64_t ends = shown[axis] < whole[axis] ? 2 : 1;
    const std::int64_t edge = shown[axis] / ends;
    add_axis(ends, (array.shape()[axis] - edge) * array.strides()[axis]);
    add_axis(edge, array.strides()[axis]);
  }
  return make_view(array, shape, strides);
}

/// Fills `shown` from `array`. While a view of the corners would have too many axes, it takes one end at a time.
void read_corners(const NDArray& shown, const NDArray& array) {
  int axes = array.ndim();
  int split = 0;
  for (int axis = array.ndim() - 1; axis >= 0; --axis) {
    // An axis that keeps one entry at each end needs no second.
    if (shown.shape()[axis] == array.shape()[axis] || shown.shape()[axis] == 2) continue;
    ++axes;
    split = axis;
  }
  if (axes <= kMaxRank) {
    return read_to_host(view_of(corners(shown, array.shape(), shown.shape())),
                        corners(array, array.shape(), shown.shape()));
  }
  const std::int64_t edge = shown.shape()[split] / 2;
  for (const bool is_last : {false, true}) {
    const auto end_of = [&](const NDArray& both) {
      Shape shape = both.shape();
      const std::int64_t skipped = is_last ? shape[split] - edge : 0;
      shape[split] = edge;
      return make_view(both, shape, both.strides(), skipped * both.strides()[split]);
    };
    read_corners(end_of(shown), end_of(array));
  }
}

/// The elements that are shown, dense and on the host.
NDArray shown_elements(const NDArray& array) {
  const Shape shape = shown_shape(array);
  if (shape == array.shape()) return dense_on_host(array);
  NDArray shown = empty(shape, cpu(), array.dtype());
  read_corners(shown, array);
  return shown;
}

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

/// The elements of a dense host array: all of one width, points aligned.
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

/// Arranges the texts of the shown elements in brackets and lines.
class Typesetter {
 public:
  Typesetter(const NDArray& array, const ArrayView& shown)
      : array_(array), shown_(shown.shape()), texts_(format_elements(shown)) {
    write_axis(0);
  }

  const std::string& text() const { return text_; }

 private:
  void write_axis(int axis) {
    const bool shortened = shown_[axis] < array_.shape()[axis];
    const std::int64_t entries = shown_[axis] + (shortened ? 1 : 0);
    const int axes_within = array_.ndim() - 1 - axis;
    text_ += '[';
    for (std::int64_t entry = 0; entry < entries; ++entry) {
      const bool is_gap = shortened && entry == shown_[axis] / 2;
      if (axes_within == 0) {
        write_word(is_gap ? "..." : texts_[next_++], entry == 0);
        continue;
      }
      if (entry > 0) break_line(axes_within, axis + 1);
      if (is_gap) {
        text_ += "...";
      } else {
        write_axis(axis + 1);
      }
    }
    text_ += ']';
  }

  void write_word(const std::string& word, bool is_first) {
    // Each axis keeps one column free for its closing bracket.
    if (!is_first && text_.size() - line_start_ + 1 + word.size() + array_.ndim() > kLineWidth) {
      text_.erase(text_.find_last_not_of(' ') + 1);
      break_line(1, array_.ndim());
    } else if (!is_first) {
      text_ += ' ';
    }
    text_ += word;
  }

  void break_line(int newlines, int indent) {
    text_.append(newlines, '\n');
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  const NDArray& array_;
  Shape shown_;
  std::vector<std::string> texts_;
  std::size_t next_ = 0;
  std::size_t line_start_ = 0;
  std::string text_;
};

std::string describe_values(const NDArray& array) {
  if (is_placeholder(array)) return fmt::format("[{} placeholder]", array.dtype());
  if (array.size() == 0) return "[]";
  try {
    const NDArray shown = shown_elements(array);
    const ArrayView& values = view_of(shown);
    const auto as_scalar = [&]<class T>(T) { return scalar_text(*values.data<T>()); };
    std::string text =
        array.ndim() == 0 ? visit_dtype(values.dtype(), as_scalar) : Typesetter(array, values).text();
    if (const auto error = pending_error(array)) {
      text += fmt::format("\n[pending error: {}]", error->what());
    }
    return text;
  } catch (const std::exception& error) {
    return fmt::format("[{} values unavailable: {}]", array.dtype(), error.what());
  }
}

}  // namespace
}  // namespace detail

std::string to_string(const NDArray& array) {
  return detail::text_or("<NDArray>", [&]() -> std::string {
    if (!array.defined()) return "<NDArray undefined>";
    const detail::OwnPoolScope own_pool;
    const Shape& shape = detail::view_of(array).shape();
    return fmt::format("\n{}\n<NDArray {} @{}>", detail::describe_values(array),
                       fmt::join(shape.begin(), shape.end(), "x"), detail::storage_of(array).context);
  });
}

std::ostream& operator<<(std::ostream& out, const NDArray& array) { return out << to_string(array); }

}  // namespace ndrt
