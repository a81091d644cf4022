#pragma once

// Winograd's F(4, 3) along one axis: four results of a kernel of three taps, from six products in place of twelve.
// Both factors are evaluated as polynomials at 0, a, -a, b, -b and infinity. With a = 2/3 and b = 3/2 the rounding
// errors are a few times smaller than with the usual 1 and 2.
// `Lanes` has a float, or a vector of them, as its member `values`.

#include <ndrt/runtime/detail/bits.h>

namespace ndrt::detail::winograd {

inline constexpr int kSide = 6;  ///< Of a patch's inputs, and of the square of products.
inline constexpr int kPlanes = kSide * kSide;
inline constexpr double kNear = 2.0 / 3;
inline constexpr double kFar = 3.0 / 2;

/// The first powers of a point, and those times what interpolation divides the point's product by.
template <bool IsNear>
struct Point {
  static constexpr double kValue = IsNear ? kNear : kFar;
  static constexpr double kOther = IsNear ? kFar : kNear;
  static constexpr double kScale = 1 / (2 * kValue * kValue * (kValue * kValue - kOther * kOther));

  static constexpr int kAt = IsNear ? 1 : 3;  ///< Among the six. Its negative follows it.
  static constexpr float k1 = kValue;
  static constexpr float k2 = kValue * kValue;
  static constexpr float kScaled0 = kScale;
  static constexpr float kScaled1 = kScale * kValue;
  static constexpr float kScaled2 = kScale * kValue * kValue;
  static constexpr float kScaled3 = kScale * kValue * kValue * kValue;
};

using Near = Point<true>;
using Far = Point<false>;

/// Gives a point and its negative their values, from the even and the odd terms.
template <class At, class Lanes, class Values>
NDRT_INLINE void set_pair(Lanes (&out)[kSide], const Values& even, const Values& odd) {
  out[At::kAt].values = even + odd;
  out[At::kAt + 1].values = even - odd;
}

template <class Lanes>
NDRT_INLINE void transform_inputs(const Lanes (&in)[kSide], Lanes (&out)[kSide]) {
  constexpr auto kSquares = static_cast<float>(kNear * kNear + kFar * kFar);
  out[0].values = in[0].values + in[4].values - kSquares * in[2].values;
  out[5].values = in[1].values + in[5].values - kSquares * in[3].values;
  set_pair<Near>(out, in[4].values - Far::k2 * in[2].values, Near::k1 * (in[3].values - Far::k2 * in[1].values));
  set_pair<Far>(out, in[4].values - Near::k2 * in[2].values, Far::k1 * (in[3].values - Near::k2 * in[1].values));
}

/// It is done at each call, so its divisions are left to `transform_products`.
template <class Lanes>
NDRT_INLINE void transform_taps(const Lanes (&in)[3], Lanes (&out)[kSide]) {
  out[0] = in[0];
  out[5] = in[2];
  set_pair<Near>(out, in[0].values + Near::k2 * in[2].values, Near::k1 * in[1].values);
  set_pair<Far>(out, in[0].values + Far::k2 * in[2].values, Far::k1 * in[1].values);
}

template <class Lanes>
NDRT_INLINE void transform_products(const Lanes (&in)[kSide], Lanes (&out)[4]) {
  const auto near_sum = in[1].values + in[2].values;
  const auto near_gap = in[1].values - in[2].values;
  const auto far_sum = in[3].values + in[4].values;
  const auto far_gap = in[3].values - in[4].values;
  out[0].values = in[0].values + Near::kScaled0 * near_sum + Far::kScaled0 * far_sum;
  out[1].values = Near::kScaled1 * near_gap + Far::kScaled1 * far_gap;
  out[2].values = Near::kScaled2 * near_sum + Far::kScaled2 * far_sum;
  out[3].values = in[5].values + Near::kScaled3 * near_gap + Far::kScaled3 * far_gap;
}

/// The transpose of `transform_products`: from the gradients of four results to those of the six products.
template <class Lanes>
NDRT_INLINE void spread_to_products(const Lanes (&in)[4], Lanes (&out)[kSide]) {
  out[0] = in[0];
  out[5] = in[3];
  set_pair<Near>(out, Near::kScaled0 * in[0].values + Near::kScaled2 * in[2].values,
                 Near::kScaled1 * in[1].values + Near::kScaled3 * in[3].values);
  set_pair<Far>(out, Far::kScaled0 * in[0].values + Far::kScaled2 * in[2].values,
                Far::kScaled1 * in[1].values + Far::kScaled3 * in[3].values);
}

/// The transpose of `transform_taps`.
template <class Lanes>
NDRT_INLINE void collect_taps(const Lanes (&in)[kSide], Lanes (&out)[3]) {
  const auto near_sum = in[1].values + in[2].values;
  const auto far_sum = in[3].values + in[4].values;
  out[0].values = in[0].values + near_sum + far_sum;
  out[1].values = Near::k1 * (in[1].values - in[2].values) + Far::k1 * (in[3].values - in[4].values);
  out[2].values = in[5].values + Near::k2 * near_sum + Far::k2 * far_sum;
}

#ifdef __CUDA_ARCH__
#define NDRT_UNROLL_SIDE _Pragma("unroll")
#elif defined(__CUDACC__)
#define NDRT_UNROLL_SIDE
#else
#define NDRT_UNROLL_SIDE _Pragma("GCC unroll 6")
#endif

/// One of the above along both axes of a square. It calls `load(lanes, row, column)` for each of `In` by `In`
/// entries, and `store(row, lanes)` for each of the `Out` rows of the result. It is not `always_inline`,
/// which would keep GCC from flattening those calls.
template <class Lanes, int In, int Out, void (*Transform)(const Lanes (&)[In], Lanes (&)[Out]), class Load,
          class Store>
NDRT_HOST_DEVICE void transform_square(const Load& load, const Store& store) {
  Lanes halfway[In][Out];
  NDRT_UNROLL_SIDE
  for (int j = 0; j < In; ++j) {
    Lanes column[In];
    NDRT_UNROLL_SIDE
    for (int i = 0; i < In; ++i) load(column[i], i, j);
    Transform(column, halfway[j]);
  }
  NDRT_UNROLL_SIDE
  for (int i = 0; i < Out; ++i) {
    Lanes row[In];
    Lanes done[Out];
    NDRT_UNROLL_SIDE
    for (int j = 0; j < In; ++j) row[j].values = halfway[j][i].values;
    Transform(row, done);
    store(i, done);
  }
}

#undef NDRT_UNROLL_SIDE

}  // namespace ndrt::detail::winograd
