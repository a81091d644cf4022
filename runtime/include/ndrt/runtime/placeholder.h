#pragma once

// A placeholder is an array with a shape, a dtype and a context, but no storage. An op that is given one computes
// nothing, and returns placeholders. Reading its values is an error.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

inline constexpr std::int64_t kUnknownExtent = -1;
/// Not even the number of axes is known.
inline constexpr Shape kUnknownShape = {-2};

/// The shape may be partly unknown. The first op that takes the placeholder as a parameter then completes it, for
/// all who hold the handle. Any other op throws an Error of kind `deferred`.
NDRT_API NDArray placeholder(const Shape& shape, Context context = Context::current(),
                             DType dtype = DType::float32);
inline NDArray placeholder_like(const NDArray& x) { return placeholder(x.shape(), x.context(), x.dtype()); }

NDRT_API bool is_placeholder(const NDArray& x);
NDRT_API bool is_known(const Shape& shape);

/// Whether `x` has the shape `expected`, in which kUnknownExtent stands for any. If so, a placeholder takes its
/// unknown extents from `expected`; it throws if that leaves some unknown.
NDRT_API bool match_shape(const NDArray& x, const Shape& expected);

namespace detail {

class Tracer;

/// How a thread runs ops.
struct RunMode {
  bool gives_placeholders = false;
  Tracer* tracer = nullptr;  ///< Opaque here: ops/ hands each call to it.
};

}  // namespace detail

/// While it lasts, every op of this thread gives placeholders, whatever its inputs: none computes, draws or writes.
/// With `enabled` false, ops run as usual again. Either way, a trace in progress does not see them.
class NDRT_API PlaceholderScope {
 public:
  explicit PlaceholderScope(bool enabled = true) : PlaceholderScope(detail::RunMode{enabled}) {}
  explicit PlaceholderScope(detail::RunMode mode);
  ~PlaceholderScope();
  PlaceholderScope(const PlaceholderScope&) = delete;
  PlaceholderScope& operator=(const PlaceholderScope&) = delete;

 private:
  detail::RunMode outer_;
};

}  // namespace ndrt
