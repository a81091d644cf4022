#include "ops/internal/subscript.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <array>

#include "ops/core/families.h"
#include "ops/indexing/mask.h"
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

/// Whether it is `x[:]`, whose view would take longer to make than a small write.
bool is_whole(const NDArray& x, Entries entries) {
  if (entries.size() != 1 || x.ndim() == 0 || is_placeholder(x) || !holds<Slice>(entries[0])) return false;
  const auto& slice = std::get<Slice>(std::get<Index>(entries[0]).entry());
  return !slice.start && !slice.stop && slice.step == 1;
}

/// A mask covers as many axes of `shape` as it has, from `axis` on.
void check_mask(const NDArray& mask, const Shape& shape, int axis) {
  if (axis + mask.ndim() > std::ssize(shape) ||
      !std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis)) {
    fail(ErrorKind::index, "a mask of shape {} does not match shape {} from axis {} on", mask.shape(), shape, axis);
  }
}

/// `values`, broadcast to `shape`, with the dtype and the context of `x`.
NDArray values_for(const NDArray& x, const Shape& shape, const NDArray& values) {
  if (!view_of(values).is_number() && values.shape() == shape && values.dtype() == x.dtype()) return values;
  // A trace sees only the arrays that ops make.
  NDArray dense = is_placeholder(x) ? zeros(shape, x.context(), x.dtype()) : empty(shape, x.context(), x.dtype());
  NDArray{dense} = values;
  return dense;
}

/// A subscript with arrays in it, as one array of places along axis `destination_` of `joined_shape_`.
class Lookup {
 public:
  Lookup(const NDArray& x, Entries entries) : view_(x) {
    if (entries.size() > 1 || axes_named_by(entries[0]) > x.ndim()) view_ = basic_view(x, entries);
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
    for (int other = 0, placed = 0; other < view_.ndim(); ++other) {
      if (std::ranges::count(order_, other) != 0) continue;
      const bool is_before = placed < destination_;
      order_.insert(is_before ? order_.begin() + placed : order_.end(), other);
      joined_shape_.insert(is_before ? joined_shape_.begin() + placed : joined_shape_.end(), view_.shape()[other]);
      ++placed;
    }
    if (!std::ranges::is_sorted(order_)) view_ = transpose(view_, order_);
  }

  NDArray read() const {
    return take(reshape_exactly(view_, joined_shape_), places_, {destination_, IndexMode::raise});
  }

  void write(const NDArray& values) const {
    check_writable(view_);
    const Shape shape = replace_axis(joined_shape_, destination_, places_.shape());
    put(view_, places_, view_of(values).is_number() ? values : values_for(view_, shape, values),
        {.first_axis = destination_, .axes = indexed_axes_, .are_distinct = are_distinct_});
  }

 private:
  void add(const NDArray& selector, int axis) {
    const bool is_mask = selector.dtype() == DType::bool_;
    const Shape covered(view_.shape().begin() + axis, view_.shape().begin() + axis + axes_named_by(selector));
    if (is_mask) check_mask(selector, view_.shape(), axis);
    for (std::size_t k = 0; k < covered.size(); ++k) order_.push_back(axis + static_cast<int>(k));
    const std::int64_t extent = checked_size(covered);
    const NDArray places = is_mask ? PackedMask(selector).places() : selector;
    are_distinct_ = is_mask && !places_.defined();
    places_ = places_.defined() ? join_indices(places_, joined_shape_[0], places, extent) : places;
    joined_shape_[0] *= extent;
    indexed_axes_ += static_cast<int>(covered.size());
  }

  NDArray view_;
  Axes order_;
  Shape joined_shape_ = {1};
  NDArray places_;
  int destination_ = 0;
  int indexed_axes_ = 0;
  bool are_distinct_ = false;
};

NDArray take_distinct(const NDArray& x, const NDArray& places, int axis) { return take(x, places, {axis}); }

/// No place repeats, so unlike that of `take`, this gradient has nothing to add up.
void put_on_zeros(Backward& call) {
  const NDArray& grad = call.output_grad();
  const NDArray whole = zeros(call.input_shape(0), grad.context(), grad.dtype());
  put(whole, call.input(1), grad, {.first_axis = call.options<int>(), .are_distinct = true});
  call.set_grad(0, whole);
}

constexpr OpDef kTakeDistinct = composite<take_distinct>({
    .name = "take_distinct",
    .inputs = {{.name = "data"}, {.name = "places", .index = true, .saved = true}},
    .options = describe_options<int>(),
    .gradient = put_on_zeros,
    .error_name = "boolean_mask",
});

NDArray select_by_mask(const NDArray& x, const NDArray& mask, std::int64_t first_axis) {
  const int axis = mask.ndim() == 0 ? 0 : normalize_axis(first_axis, x.ndim());
  Shape joined = x.shape();
  check_mask(mask, joined, axis);
  if (mask.ndim() == x.ndim()) return PackedMask(mask).select(x);
  for (int covered = 0; covered < mask.ndim(); ++covered) joined.erase(joined.begin() + axis);
  joined.insert(joined.begin() + axis, mask.size());
  return call_op(kTakeDistinct, {reshape_exactly(x, joined), PackedMask(mask).places()}, axis);
}

/// The one entry, if that is a mask with axes that `x` has.
const NDArray* lone_mask(const NDArray& x, Entries entries) {
  const NDArray* mask = entries.size() == 1 ? std::get_if<NDArray>(entries.data()) : nullptr;
  if (mask == nullptr || mask->dtype() != DType::bool_ || mask->ndim() > x.ndim()) return nullptr;
  check_mask_has_values(*mask);
  check_mask(*mask, x.shape(), 0);
  return mask;
}

/// Returns false, having done nothing, if the write needs a list of the mask's places.
bool write_by_mask(const NDArray& x, const NDArray& mask, const NDArray& values) {
  check_writable(x);
  const bool is_number = view_of(values).is_number();
  if (is_number && x.context().is_gpu()) {
    Shape shape = mask.shape();
    shape.resize(x.ndim(), 1);
    fill_where(x, reshape_exactly(mask, shape), values);
    return true;
  }
  if (mask.ndim() < x.ndim()) return false;
  if (view_of(x).is_dense()) {
    if (is_number) {
      fill_where(x, mask, values);
    } else {
      const PackedMask packed(mask);
      packed.assign(x, values_for(x, {packed.count()}, values));
    }
    return true;
  }
  if (!is_number || is_placeholder(x)) return false;
  // One number may be written in any order, such as that of memory.
  Axes order;
  for (int axis = 0; axis < x.ndim(); ++axis) order.push_back(axis);
  std::ranges::sort(order, std::greater(), [&](std::int64_t axis) { return x.strides()[axis]; });
  const NDArray turned = transpose(x, order);
  if (turned.is_dense()) fill_where(turned, transpose(mask, order), values);
  return turned.is_dense();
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
  if (const NDArray* mask = lone_mask(x, entries)) return select_by_mask(x, *mask, 0);
  return std::ranges::any_of(entries, is_array) ? Lookup(x, entries).read() : basic_view(x, entries);
}

void write_subscript(const NDArray& x, Entries entries, const NDArray& values) {
  const NDArray source = view_of(values).is_number() ? values : values.as_in_context(x.context());
  if (const NDArray* mask = lone_mask(x, entries); mask != nullptr && write_by_mask(x, *mask, source)) return;
  if (std::ranges::any_of(entries, is_array)) return Lookup(x, entries).write(source);
  (is_whole(x, entries) ? NDArray(x) : basic_view(x, entries)) = source;
}

}  // namespace detail

NDArray boolean_mask(const NDArray& x, const NDArray& mask, std::int64_t axis) {
  return call_op(detail::kBooleanMask, {x, mask}, axis);
}

Selection NDArray::select(std::span<const SubscriptEntry> entries) const {
  return {detail::read_subscript(*this, entries), *this, entries};
}

Selection NDArray::operator[](const NDArray& selector) const {
  return select(std::array{SubscriptEntry(selector)});
}

Selection& Selection::operator=(const Operand& source) && {
  // The read that made this copy was not wanted, and the write reports the same bad index.
  detail::set_error_route(*this, detail::ErrorRoute::nobody);
  detail::write_subscript(base_, entries_, source);
  return *this;
}

}  // namespace ndrt
