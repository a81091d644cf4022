#include "ops/internal/subscript.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <array>

#include "ops/core/families.h"
#include "ops/indexing/put.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

using Entries = std::span<const SubscriptEntry>;

bool is_array(const SubscriptEntry& entry) { return std::holds_alternative<NDArray>(entry); }

template <class Kind>
bool holds(const SubscriptEntry& entry) {
  return !is_array(entry) && std::holds_alternative<Kind>(std::get<Index>(entry).entry());
}

/// How many axes of the array an entry names. An ellipsis takes those that are left.
int axes_named_by(const SubscriptEntry& entry) {
  if (const auto* array = std::get_if<NDArray>(&entry)) return array->dtype() == DType::bool_ ? array->ndim() : 1;
  return holds<NewAxis>(entry) || holds<Ellipsis>(entry) ? 0 : 1;
}

/// The view that the integers and slices give, with the axes that arrays index left whole.
NDArray basic_view(const NDArray& x, Entries entries) {
  std::vector<Index> indices;
  for (const SubscriptEntry& entry : entries) {
    if (is_array(entry)) {
      indices.insert(indices.end(), axes_named_by(entry), Slice{});
    } else {
      indices.push_back(std::get<Index>(entry));
    }
  }
  return view_at(x, indices);
}

/// A mask covers as many axes of `shape` as it has, from `axis` on.
void check_mask(const NDArray& mask, const Shape& shape, int axis) {
  if (axis + mask.ndim() > std::ssize(shape) ||
      !std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis)) {
    fail(ErrorKind::index, "a mask of shape {} does not match shape {} from axis {} on", mask.shape(), shape, axis);
  }
}

/// A subscript with arrays in it, as one array of places along the first axis of `joined_shape`.
class Lookup {
 public:
  Lookup(const NDArray& x, Entries entries) : view_(basic_view(x, entries)) {
    int unnamed = x.ndim();
    for (const SubscriptEntry& entry : entries) unnamed -= axes_named_by(entry);
    // As in NumPy, the indices' axes take the place of those they index, but come first if other entries part them.
    int runs = 0;
    bool in_run = false;
    int axis = 0;
    for (const SubscriptEntry& entry : entries) {
      const bool selects = is_array(entry) || holds<std::int64_t>(entry);
      if (selects && !in_run) destination_ = ++runs == 1 ? axis : 0;
      in_run = selects;
      if (is_array(entry)) {
        add(std::get<NDArray>(entry), axis);
        axis += axes_named_by(entry);
      } else if (!selects) {
        axis += holds<Ellipsis>(entry) ? unnamed : 1;
      }
    }
    for (int other = 0; other < view_.ndim(); ++other) {
      if (std::ranges::count(order_, other) != 0) continue;
      order_.push_back(other);
      joined_shape_.push_back(view_.shape()[other]);
    }
    view_ = transpose(view_, order_);
  }

  NDArray read() const {
    return in_result_order(take(reshape_exactly(view_, joined_shape_), places_, {.mode = IndexMode::raise}));
  }

  void write(const NDArray& values) const {
    check_writable(view_);
    const Shape shape = replace_axis(joined_shape_, 0, places_.shape());
    NDArray dense = values;
    if (destination_ != 0 || values.shape() != shape || values.dtype() != view_.dtype() ||
        values.context() != view_.context()) {
      // A trace sees only the arrays that ops make.
      dense = is_placeholder(view_) ? zeros(shape, view_.context(), view_.dtype())
                                    : empty(shape, view_.context(), view_.dtype());
      in_result_order(dense) = values;
    }
    put(view_, places_, dense, {.axes = indexed_axes_, .are_distinct = are_distinct_});
  }

 private:
  void add(const NDArray& selector, int axis) {
    const bool is_mask = selector.dtype() == DType::bool_;
    const Shape covered(view_.shape().begin() + axis, view_.shape().begin() + axis + axes_named_by(selector));
    if (is_mask) check_mask(selector, view_.shape(), axis);
    for (std::size_t k = 0; k < covered.size(); ++k) order_.push_back(axis + static_cast<int>(k));
    const std::int64_t extent = checked_size(covered);
    const NDArray places = is_mask ? places_of(selector) : selector;
    are_distinct_ = is_mask && !places_.defined();
    places_ = places_.defined() ? join_indices(places_, joined_shape_[0], places, extent) : places;
    joined_shape_[0] *= extent;
    indexed_axes_ += static_cast<int>(covered.size());
  }

  NDArray in_result_order(const NDArray& taken) const {
    if (destination_ == 0) return taken;
    Axes order;
    for (int axis = 0; axis < taken.ndim(); ++axis) order.push_back(axis);
    std::rotate(order.begin(), order.begin() + places_.ndim(), order.begin() + places_.ndim() + destination_);
    return transpose(taken, order);
  }

  NDArray view_;
  Axes order_;
  Shape joined_shape_ = {1};
  NDArray places_;
  int destination_ = 0;
  int indexed_axes_ = 0;
  bool are_distinct_ = false;
};

NDArray select_by_mask(const NDArray& x, const NDArray& mask, std::int64_t first_axis) {
  const int axis = mask.ndim() == 0 ? 0 : normalize_axis(first_axis, x.ndim());
  Shape joined = x.shape();
  check_mask(mask, joined, axis);
  for (int covered = 0; covered < mask.ndim(); ++covered) joined.erase(joined.begin() + axis);
  joined.insert(joined.begin() + axis, mask.size());
  return take(reshape_exactly(x, joined), places_of(mask), {axis});
}

constexpr OpDef kBooleanMask = composite<select_by_mask>({
    .name = "boolean_mask",
    .aliases = {"_contrib_boolean_mask"},
    .doc = "The slices of `data` where `index` is nonzero.",
    .inputs = {{.name = "data"}, {.name = "index", .index = true}},
    .options = one_option<std::int64_t>("axis", "The first axis that the mask covers."),
});

}  // namespace

OpList subscript_ops() { return {&kBooleanMask}; }

NDArray read_subscript(const NDArray& x, Entries entries) {
  return std::ranges::any_of(entries, is_array) ? Lookup(x, entries).read() : basic_view(x, entries);
}

void write_subscript(const NDArray& x, Entries entries, const NDArray& values) {
  const NDArray source = view_of(values).is_number() ? values : values.as_in_context(x.context());
  if (std::ranges::any_of(entries, is_array)) return Lookup(x, entries).write(source);
  basic_view(x, entries) = source;
}

}  // namespace detail

NDArray boolean_mask(const NDArray& x, const NDArray& mask, std::int64_t axis) {
  return call_op(detail::kBooleanMask, {x, mask}, axis);
}

Selection NDArray::operator[](const NDArray& selector) const {
  return {detail::read_subscript(*this, std::array{detail::SubscriptEntry(selector)}), *this, selector};
}

Selection& Selection::operator=(const Operand& source) && {
  // The read that made this copy was not wanted, and the write reports the same bad index.
  detail::set_error_route(*this, detail::ErrorRoute::nobody);
  detail::write_subscript(base_, std::array{detail::SubscriptEntry(selector_)}, source);
  return *this;
}

}  // namespace ndrt
