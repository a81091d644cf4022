#include "runtime/src/print.h"

#include <ostream>

#include "runtime/src/copy.h"
#include "runtime/src/element_text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

// NumPy's defaults.
constexpr std::int64_t kMostElements = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;

bool is_shortened(const NDArray& array, int axis) {
  return array.size() > kMostElements && array.shape()[axis] > 2 * kEdgeItems;
}

/// A view of just the elements that are shown: a shortened axis becomes its two ends.
NDArray corners(const NDArray& array) {
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const std::int64_t extent = array.shape()[axis];
    const std::int64_t stride = array.strides()[axis];
    if (extent == 1) continue;
    if (is_shortened(array, axis)) {
      shape.push_back(2);
      strides.push_back((extent - kEdgeItems) * stride);
    }
    shape.push_back(is_shortened(array, axis) ? kEdgeItems : extent);
    strides.push_back(stride);
  }
  return detail::make_view(array, shape, strides);
}

/// Arranges the texts of the shown elements in brackets and lines.
class Typesetter {
 public:
  Typesetter(const NDArray& array, std::vector<std::string> texts) : array_(array), texts_(std::move(texts)) {
    write_axis(0);
  }

  const std::string& text() const { return text_; }

 private:
  void write_axis(int axis) {
    const bool shortened = is_shortened(array_, axis);
    const std::int64_t entries = shortened ? 2 * kEdgeItems + 1 : array_.shape()[axis];
    const int axes_within = array_.ndim() - 1 - axis;
    text_ += '[';
    for (std::int64_t entry = 0; entry < entries; ++entry) {
      const bool is_gap = shortened && entry == kEdgeItems;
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
  std::vector<std::string> texts_;
  std::size_t next_ = 0;
  std::size_t line_start_ = 0;
  std::string text_;
};

std::string describe_values(const NDArray& array) {
  if (array.size() == 0) return "[]";
  try {
    const NDArray shown = detail::dense_on_host(corners(array));
    const ArrayView& values = detail::view_of(shown);
    std::string text = array.ndim() == 0 ? detail::format_scalar(values)
                                         : Typesetter(array, detail::format_elements(values)).text();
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
    return fmt::format("\n{}\n<NDArray {} @{}>", describe_values(array),
                       fmt::join(array.shape().begin(), array.shape().end(), "x"), array.context());
  });
}

std::ostream& operator<<(std::ostream& out, const NDArray& array) { return out << to_string(array); }

}  // namespace ndrt::inline v1
