#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <utility>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

constinit thread_local RunMode mode_of_thread;

void set_mode(RunMode mode) {
  if (mode.gives_placeholders != mode_of_thread.gives_placeholders)
    placeholder_threads += mode.gives_placeholders ? 1 : -1;
  mode_of_thread = mode;
}

}  // namespace

constinit std::atomic<int> placeholder_threads = 0;

RunMode thread_run_mode() { return mode_of_thread; }

void throw_no_values() {
  if (run_mode().tracer != nullptr) {
    fail(ErrorKind::state,
         "cannot read an array's values while tracing, since the graph would hold one answer for every run; "
         "compute with ops, such as `where`, or read the values before the trace");
  }
  fail(ErrorKind::state, "the array is a placeholder, which has a shape and a dtype but no values");
}

void ArrayImpl::become_placeholder(const Shape& shape) {
  Shape known = shape;
  for (std::int64_t& extent : known) extent = extent == kUnknownExtent || shape == kUnknownShape ? 0 : extent;
  view = ArrayView(nullptr, view.dtype(), known);
  view.shape_ = shape;
  mark_as_placeholder();
}

}  // namespace detail

NDArray placeholder(const Shape& shape, Context context, DType dtype) {
  if (static_cast<int>(dtype) >= detail::kDTypeCount) detail::fail(ErrorKind::type, "there is no {}", dtype);
  auto storage = std::make_shared<detail::Storage>();
  storage->context = context;
  NDArray array = detail::ArrayImpl::make(std::move(storage), nullptr, dtype, Shape());
  detail::ArrayImpl::of(array).become_placeholder(shape);
  return array;
}

bool is_placeholder(const NDArray& x) { return detail::view_of(x).is_placeholder(); }

bool is_known(const Shape& shape) {
  return std::ranges::all_of(shape, [](std::int64_t extent) { return extent >= 0; });
}

bool match_shape(const NDArray& x, const Shape& expected) {
  const Shape& own = x.shape();
  const auto agree = [](std::int64_t a, std::int64_t b) {
    return a == b || a == kUnknownExtent || b == kUnknownExtent;
  };
  if (own != kUnknownShape && !std::ranges::equal(own, expected, agree)) return false;
  if (is_known(own)) return true;
  Shape merged = expected;
  for (std::size_t axis = 0; own != kUnknownShape && axis < own.size(); ++axis) {
    if (own[axis] != kUnknownExtent) merged[axis] = own[axis];
  }
  if (!is_known(merged)) {
    detail::fail(ErrorKind::deferred,
                 "the other inputs and the attributes complete a parameter's shape only to {}; give the extents "
                 "that show as -1",
                 merged);
  }
  detail::ArrayImpl::of(x).become_placeholder(merged);
  return true;
}

PlaceholderScope::PlaceholderScope(detail::RunMode mode) : outer_(detail::mode_of_thread) {
  detail::set_mode(mode);
}
PlaceholderScope::~PlaceholderScope() { detail::set_mode(outer_); }

}  // namespace ndrt
