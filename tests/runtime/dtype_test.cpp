#include <gtest/gtest.h>
#include <ndrt/runtime/dtype.h>

#include <cmath>
#include <limits>

namespace ndrt::test {
namespace {

/// A 16-bit float's value, from its definition.
double decode(unsigned bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits & 0x7fff) >> fraction_bits;
  const unsigned fraction = bits & ((1U << fraction_bits) - 1);
  return std::ldexp(exponent == 0 ? 2.0 * fraction : fraction + (1U << fraction_bits),
                    exponent - bias - fraction_bits);
}

template <class Half>
void check_every_value_and_every_tie(int fraction_bits) {
  const unsigned infinity = 0x7fffU >> fraction_bits << fraction_bits;
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const auto value = static_cast<float>(decode(bits, fraction_bits));
    ASSERT_EQ(detail::bit_cast<Half>(static_cast<std::uint16_t>(bits)), value);
    ASSERT_EQ(Half(value).bits, bits);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
    const auto tie = static_cast<float>((decode(bits, fraction_bits) + decode(bits + 1, fraction_bits)) / 2);
    ASSERT_EQ(Half(tie).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(tie, 0.F)).bits, bits);
    ASSERT_EQ(Half(std::nextafter(tie, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(Half(std::numeric_limits<float>::max()), INFINITY);
  EXPECT_EQ(Half(-INFINITY), -INFINITY);
  for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(Half(detail::bit_cast<float>(nan)))));
  }
}

TEST(Halves, Float16RoundsToNearestEven) { check_every_value_and_every_tie<float16>(10); }

TEST(Halves, Bfloat16RoundsToNearestEven) { check_every_value_and_every_tie<bfloat16>(7); }

TEST(Convert, FloatsTruncateAndSaturate) {
  using detail::convert;
  EXPECT_EQ(convert<int>(-2.9F), -2);
  EXPECT_EQ(convert<int>(3e9F), INT32_MAX);
  EXPECT_EQ(convert<std::int64_t>(-1e300), INT64_MIN);
  EXPECT_EQ(convert<std::uint64_t>(1e300), UINT64_MAX);
  EXPECT_EQ(convert<std::uint8_t>(-1.0), 0);
  EXPECT_EQ(convert<int>(NAN), 0);
  EXPECT_TRUE(convert<bool>(0.25F));
}

}  // namespace
}  // namespace ndrt::test
