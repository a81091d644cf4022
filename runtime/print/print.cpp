#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <ostream>

#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"
#include "runtime/print/element_text.h"

namespace ndrt {
namespace {

// NumPy's defaults.
constexpr std::int64_t kMostElements = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;

/// With many axes even the edges are too many to read, or to hold. It then shows fewer of each, down to one.
constexpr std::int64_t kMostShown = 1 << 21;

/// The shape of what is shown: a shortened axis keeps as many entries at one end as at the other.
Shape shown_shape(const NDArray& array) {
  Shape shown = array.shape();
  if (array.size() <= kMostElements) return shown;
  for (std::int64_t edge = kEdgeItems;; --edge) {
    for (std::int64_t& extent : shown) extent = std::min(extent, 2 * edge);
    if (edge == 1 || detail::checked_size(shown) <= kMostShown) return shown;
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
  return detail::make_view(array, shape, strides);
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
    return detail::read_to_host(detail::view_of(corners(shown, array.shape(), shown.shape())),
                                corners(array, array.shape(), shown.shape()));
  }
  const std::int64_t edge = shown.shape()[split] / 2;
  for (const bool is_last : {false, true}) {
    const auto end_of = [&](const NDArray& both) {
      Shape shape = both.shape();
      const std::int64_t skipped = is_last ? shape[split] - edge : 0;
      shape[split] = edge;
      return detail::make_view(both, shape, both.strides(), skipped * both.strides()[split]);
    };
    read_corners(end_of(shown), end_of(array));
  }
}

/// The elements that are shown, dense and on the host.
NDArray shown_elements(const NDArray& array) {
  const Shape shape = shown_shape(array);
  if (shape == array.shape()) return detail::dense_on_host(array);
  NDArray shown = empty(shape, cpu(), array.dtype());
  read_corners(shown, array);
  return shown;
}

/// Arranges the texts of the shown elements in brackets and lines.
class Typesetter {
 public:
  Typesetter(const NDArray& array, const ArrayView& shown)
      : array_(array), shown_(shown.shape()), texts_(detail::format_elements(shown)) {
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
    const ArrayView& values = detail::view_of(shown);
    std::string text = array.ndim() == 0 ? detail::format_scalar(values) : Typesetter(array, values).text();
    if (const auto error = detail::pending_error(array)) {
      text += fmt::format("\n[pending error: {}]", error->what());
    }
    return text;
  } catch (const std::exception& error) {
    return fmt::format("[{} values unavailable: {}]", array.dtype(), error.what());
  }
}

}  // namespace

std::string to_string(const NDArray& array) {
  return detail::text_or("<NDArray>", [&]() -> std::string {
    if (!array.defined()) return "<NDArray undefined>";
    const detail::OwnPoolScope own_pool;
    const Shape& shape = detail::view_of(array).shape();
    return fmt::format("\n{}\n<NDArray {} @{}>", describe_values(array), fmt::join(shape.begin(), shape.end(), "x"),
                       detail::storage_of(array).context);
  });
}

std::ostream& operator<<(std::ostream& out, const NDArray& array) { return out << to_string(array); }

}  // namespace ndrt
