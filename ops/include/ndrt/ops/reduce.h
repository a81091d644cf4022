#pragma once

// Without axes, a reduction covers them all and gives a 0-d array. Floats accumulate in float64.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

struct ReduceOptions {
  bool keepdims = false;  ///< Leaves the reduced axes in place, with extent 1.
  bool exclude = false;   ///< Reduces every axis but those listed.
};

// The sum and the product of integers or bools is int64, and their mean is float32.
NDRT_API NDArray sum(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray mean(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray prod(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

// These leave out NaN.
NDRT_API NDArray nansum(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray nanprod(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

// NaN wins. There must be at least one element to choose from. Those that tie share the gradient.
NDRT_API NDArray min(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray max(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

NDRT_API NDArray logsumexp(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray all(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray any(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// The int64 position of the first lowest element, or of the first NaN. Over several axes it counts in row-major
/// order.
NDRT_API NDArray argmin(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});
NDRT_API NDArray argmax(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

struct VarOptions {
  bool keepdims = false;
  double ddof = 0;  ///< Taken from the number of elements, to make the divisor.
};

NDRT_API NDArray var(const NDArray& x, const Axes& axes = {}, const VarOptions& options = {});
NDRT_API NDArray std(const NDArray& x, const Axes& axes = {}, const VarOptions& options = {});

struct NormOptions {
  bool keepdims = false;
  std::int64_t ord = 2;  ///< 1 or 2.
};

NDRT_API NDArray norm(const NDArray& x, const Axes& axes = {}, const NormOptions& options = {});

/// The running sum along `axis`. Without one, `x` is flattened first. Integers and bools give int64.
NDRT_API NDArray cumsum(const NDArray& x, std::optional<std::int64_t> axis = std::nullopt);

}  // namespace ndrt
