#pragma once

// Winograd's F(4, 3) along one axis: four results of a kernel of three taps, from six products in place of twelve.
// Both factors are evaluated as polynomials at 0, a, -a, b, -b and infinity. With a = 2/3 and b = 3/2 the rounding
// errors are a few times smaller than with the usual 1 and 2.

namespace ndrt::detail::direct {

inline constexpr double kNear = 2.0 / 3;
inline constexpr double kFar = 3.0 / 2;

template <class Lanes>
void transform_inputs(const Lanes (&in)[6], Lanes (&out)[6]) {
  constexpr auto kSquares = static_cast<float>(kNear * kNear + kFar * kFar);
  out[0].values = in[0].values + in[4].values - kSquares * in[2].values;
  out[5].values = in[1].values + in[5].values - kSquares * in[3].values;
  const auto pair = [&](int at, double point, double other) {
    const auto even = in[4].values - static_cast<float>(other * other) * in[2].values;
    const auto odd = in[3].values - static_cast<float>(other * other) * in[1].values;
    out[at].values = even + static_cast<float>(point) * odd;
    out[at + 1].values = even - static_cast<float>(point) * odd;
  };
  pair(1, kNear, kFar);
  pair(3, kFar, kNear);
}

/// The points, and their squares, but for the last.
inline constexpr float kPoints[5] = {0, kNear, -kNear, kFar, -kFar};
inline constexpr float kSquaredPoints[5] = {0, kNear* kNear, kNear* kNear, kFar* kFar, kFar* kFar};

/// It is done at each call, so its divisions are left to `transform_products`.
template <class Lanes>
void transform_taps(const Lanes (&in)[3], Lanes (&out)[6]) {
  out[0] = in[0];
  out[5] = in[2];
#pragma GCC unroll 4
  for (int i = 1; i < 5; ++i)
    out[i].values = (in[0].values + kSquaredPoints[i] * in[2].values) + kPoints[i] * in[1].values;
}

template <class Lanes>
void transform_products(const Lanes (&in)[6], Lanes (&out)[4]) {
  constexpr double kNearScale = 1 / (2 * kNear * kNear * (kNear * kNear - kFar * kFar));
  constexpr double kFarScale = 1 / (2 * kFar * kFar * (kFar * kFar - kNear * kNear));
  constexpr float kNearPowers[4] = {kNearScale, kNearScale * kNear, kNearScale * kNear * kNear,
                                    kNearScale * kNear * kNear * kNear};
  constexpr float kFarPowers[4] = {kFarScale, kFarScale * kFar, kFarScale * kFar * kFar,
                                   kFarScale * kFar * kFar * kFar};
  const auto near_sum = in[1].values + in[2].values;
  const auto near_gap = in[1].values - in[2].values;
  const auto far_sum = in[3].values + in[4].values;
  const auto far_gap = in[3].values - in[4].values;
  out[0].values = in[0].values + kNearPowers[0] * near_sum + kFarPowers[0] * far_sum;
  out[1].values = kNearPowers[1] * near_gap + kFarPowers[1] * far_gap;
  out[2].values = kNearPowers[2] * near_sum + kFarPowers[2] * far_sum;
  out[3].values = in[5].values + kNearPowers[3] * near_gap + kFarPowers[3] * far_gap;
}

}  // namespace ndrt::detail::direct
