// An array's text, as NumPy's `str` writes it.

#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <atomic>
#include <sstream>

#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"
#include "runtime/print/elements.h"

namespace ndrt {
namespace detail {
namespace {

// Apart, since a lock could not be taken in a signal handler or after a fork.
constinit std::atomic<int> set_precision = PrintOptions().precision;
constinit std::atomic<std::int64_t> set_threshold = PrintOptions().threshold;
constinit std::atomic<int> set_edgeitems = PrintOptions().edgeitems;
constinit std::atomic<int> set_linewidth = PrintOptions().linewidth;
constinit std::atomic<bool> set_suppress = PrintOptions().suppress;

/// With many axes even the edges are too many to read, or to hold. It then shows fewer of each, down to one.
constexpr std::int64_t kMostShown = 1 << 21;

/// The shape of what is shown: a shortened axis keeps as many entries at one end as at the other.
Shape shown_shape(const NDArray& array, const PrintOptions& options) {
  Shape shown = array.shape();
  if (array.size() <= options.threshold) return shown;
  for (auto edge = std::clamp<std::int64_t>(options.edgeitems, 1, kMostShown);;
       edge = edge > 3 ? edge / 2 : edge - 1) {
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
NDArray shown_elements(const NDArray& array, const PrintOptions& options) {
  const Shape shape = shown_shape(array, options);
  if (shape == array.shape()) return dense_on_host(array);
  NDArray shown = empty(shape, cpu(), array.dtype());
  read_corners(shown, array);
  return shown;
}

/// Arranges the texts of the shown elements in brackets and lines.
class Typesetter {
 public:
  Typesetter(const NDArray& array, const Shape& shown, std::vector<std::string> texts, int linewidth)
      : array_(array), shown_(shown), texts_(std::move(texts)), linewidth_(std::max(linewidth, 0)) {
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
    if (!is_first && text_.size() - line_start_ + 1 + word.size() + array_.ndim() > linewidth_) {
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
  std::size_t linewidth_;
  std::size_t next_ = 0;
  std::size_t line_start_ = 0;
  std::string text_;
};

std::string describe_values(const NDArray& array, const PrintOptions& options, const FormatReal& format) {
  if (is_placeholder(array)) return fmt::format("[{} placeholder]", array.dtype());
  if (array.size() == 0) return "[]";
  try {
    const OwnPoolScope own_pool;
    const NDArray shown = shown_elements(array, options);
    const ArrayView& values = view_of(shown);
    std::string text =
        array.ndim() == 0
            ? format_scalar(values, options, format)
            : Typesetter(array, values.shape(), format_elements(values, options, format), options.linewidth).text();
    if (const auto error = pending_error(array)) {
      text += fmt::format("{}[pending error: {}]", array.ndim() == 0 ? " " : "\n", error->what());
    }
    return text;
  } catch (const std::exception& error) {
    return fmt::format("[{} values unavailable: {}]", array.dtype(), error.what());
  }
}

}  // namespace

std::string format_each(const NDArray& array, std::string_view spec) {
  return text_or("<NDArray>", [&] {
    const std::string pattern = fmt::format("{{:{}}}", spec);
    const FormatReal format = [&](double value) { return fmt::format(fmt::runtime(pattern), value); };
    if (array.defined() && array.ndim() == 0) return describe_values(array, print_options(), format);
    return to_string(array, print_options(), format);
  });
}

}  // namespace detail

void set_print_options(const PrintOptions& options) {
  if (options.precision < 0 || options.threshold < 0 || options.edgeitems < 1 || options.linewidth < 1) {
    detail::fail(
        ErrorKind::value,
        "set_print_options: precision and threshold must be at least 0, and edgeitems and linewidth at least 1");
  }
  detail::set_precision = options.precision;
  detail::set_threshold = options.threshold;
  detail::set_edgeitems = options.edgeitems;
  detail::set_linewidth = options.linewidth;
  detail::set_suppress = options.suppress;
}

PrintOptions print_options() {
  return {detail::set_precision, detail::set_threshold, detail::set_edgeitems, detail::set_linewidth,
          detail::set_suppress};
}

std::string to_string(const NDArray& array, const PrintOptions& options, const detail::FormatReal& format) {
  return detail::text_or("<NDArray>", [&]() -> std::string {
    if (!array.defined()) return "<NDArray undefined>";
    const std::string values = detail::describe_values(array, options, format);
    const Shape& shape = detail::view_of(array).shape();
    const Context context = detail::storage_of(array).context;
    if (shape.empty()) return fmt::format("{} <NDArray @{}>", values, context);
    return fmt::format("\n{}\n<NDArray {} @{}>", values, fmt::join(shape.begin(), shape.end(), "x"), context);
  });
}

std::string to_string(const NDArray& array) { return to_string(array, print_options()); }

std::ostream& operator<<(std::ostream& out, const NDArray& array) {
  // A stream does not remember whether its precision was set, so its first value stands for "not set".
  constexpr std::streamsize kStreamDefault = 6;
  PrintOptions options = print_options();
  if (out.precision() != kStreamDefault) options.precision = static_cast<int>(out.precision());
  if ((out.flags() & std::ios::floatfield) == 0) return out << to_string(array, options);
  return out << to_string(array, options, [&](double value) {
           std::ostringstream text;
           text.flags(out.flags());
           text.precision(out.precision());
           text << value;
           return text.str();
         });
}

}  // namespace ndrt
