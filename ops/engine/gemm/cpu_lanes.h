#pragma once

// One vector register of float or double, for each instruction set. A product's kernels need what the compiler
// does not make of a scalar loop: sums that stay in registers, and loads that stop within a vector.
// Nothing is passed by value, since the callers have the instruction set only once they are inlined.

#include <ndrt/runtime/detail/cpu.h>

#include <cstring>
#include <type_traits>

#ifdef NDRT_AVX2_FEATURES
#include <immintrin.h>
#endif

namespace ndrt::detail {

template <class T>
struct BaselineLanes {
  using Real = T;
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr int kCount = 16 / sizeof(T);
  static constexpr int kRegisters = 16;

  template <class Body>
  static void run(const Body& body) {
    run_with_baseline(body);
  }

  void clear() { values = Vector{}; }
  void fill(const T* from) { values = *from - Vector{}; }
  void load(const T* from) { std::memcpy(&values, from, sizeof(values)); }
  void store(T* to) const { std::memcpy(to, &values, sizeof(values)); }
  /// At least one. The other lanes become 0.
  void load_first(const T* from, int count) {
    const auto lane = [&](int i) { return i < count ? from[i] : 0; };
    if constexpr (kCount == 4) {
      values = Vector{from[0], lane(1), lane(2), lane(3)};
    } else {
      values = Vector{from[0], lane(1)};
    }
  }
  void store_first(T* to, int count) const {
    for (int i = 0; i < kCount; ++i) {
      if (i < count) to[i] = values[i];
    }
  }
  void add(const BaselineLanes& other) { values += other.values; }
  void add_product(const BaselineLanes& a, const BaselineLanes& b) { values += a.values * b.values; }
  /// These two keep a NaN, and are only for float.
  void clip(const BaselineLanes& lowest, const BaselineLanes& highest) {
    values = lowest.values > values ? lowest.values : values;
    values = highest.values < values ? highest.values : values;
  }
  void scale_negative(const BaselineLanes& slopes) { values = values < 0 ? values * slopes.values : values; }
  T total() const {
    if constexpr (kCount == 4) return (values[0] + values[2]) + (values[1] + values[3]);
    return values[0] + values[1];
  }

  Vector values;
};

#ifdef NDRT_AVX2_FEATURES

#define NDRT_AVX2 __attribute__((target(NDRT_AVX2_FEATURES)))
#define NDRT_AVX512 __attribute__((target(NDRT_AVX2_FEATURES ",avx512f,avx512vl,avx512dq,avx512bw")))

template <class T>
struct Avx2Lanes {
  using Real = T;
  using Vector [[gnu::vector_size(32)]] = T;
  static constexpr int kCount = 32 / sizeof(T);
  static constexpr int kRegisters = 16;
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  template <class Body>
  static void run(const Body& body) {
    run_with_avx2(body);
  }

  NDRT_AVX2 void clear() { values = Vector{}; }
  NDRT_AVX2 void fill(const T* from) { values = *from - Vector{}; }
  NDRT_AVX2 void load(const T* from) { values = Vector(_mm256_loadu_ps(reinterpret_cast<const float*>(from))); }
  NDRT_AVX2 void store(T* to) const { _mm256_storeu_ps(reinterpret_cast<float*>(to), __m256(values)); }
  NDRT_AVX2 void load_first(const T* from, int count) {
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(kIsFloat ? count : 2 * count),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    values = Vector(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
  }
  /// A masked store takes AMD's cores a dozen cycles or more.
  NDRT_AVX2 void store_first(T* to, int count) const {
    if (count == kCount) return store(to);
    const int words = kIsFloat ? count : 2 * count;
    auto* next = reinterpret_cast<float*>(to);
    __m128 rest = _mm256_castps256_ps128(__m256(values));
    if ((words & 4) != 0) {
      _mm_storeu_ps(next, rest);
      rest = _mm256_extractf128_ps(__m256(values), 1);
      next += 4;
    }
    if ((words & 2) != 0) {
      _mm_storeu_si64(next, _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
      next += 2;
    }
    if ((words & 1) != 0) _mm_store_ss(next, rest);
  }
  NDRT_AVX2 void add(const Avx2Lanes& other) { values += other.values; }
  NDRT_AVX2 void add_product(const Avx2Lanes& a, const Avx2Lanes& b) {
    if constexpr (kIsFloat) {
      values = _mm256_fmadd_ps(a.values, b.values, values);
    } else {
      values = _mm256_fmadd_pd(a.values, b.values, values);
    }
  }
  NDRT_AVX2 void clip(const Avx2Lanes& lowest, const Avx2Lanes& highest) {
    values = _mm256_min_ps(highest.values, _mm256_max_ps(lowest.values, values));
  }
  NDRT_AVX2 void scale_negative(const Avx2Lanes& slopes) { values = values < 0 ? values * slopes.values : values; }
  NDRT_AVX2 T total() const {
    using Half = typename BaselineLanes<T>::Vector;
    const auto whole = __m256(values);
    return BaselineLanes<T>{Half(_mm256_castps256_ps128(whole)) + Half(_mm256_extractf128_ps(whole, 1))}.total();
  }

  Vector values;
};

template <class T>
struct Avx512Lanes {
  using Real = T;
  using Vector [[gnu::vector_size(64)]] = T;
  static constexpr int kCount = 64 / sizeof(T);
  static constexpr int kRegisters = 32;
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  template <class Body>
  static void run(const Body& body) {
    run_with_avx512(body);
  }

  NDRT_AVX512 void clear() { values = Vector{}; }
  NDRT_AVX512 void fill(const T* from) { values = *from - Vector{}; }
  NDRT_AVX512 void load(const T* from) { values = Vector(_mm512_loadu_ps(from)); }
  NDRT_AVX512 void store(T* to) const { _mm512_storeu_ps(to, __m512(values)); }
  NDRT_AVX512 void load_first(const T* from, int count) {
    values = Vector(_mm512_maskz_loadu_ps(mask(count), from));
  }
  NDRT_AVX512 void store_first(T* to, int count) const { _mm512_mask_storeu_ps(to, mask(count), __m512(values)); }
  NDRT_AVX512 void add(const Avx512Lanes& other) { values += other.values; }
  NDRT_AVX512 void add_product(const Avx512Lanes& a, const Avx512Lanes& b) {
    if constexpr (kIsFloat) {
      values = _mm512_fmadd_ps(a.values, b.values, values);
    } else {
      values = _mm512_fmadd_pd(a.values, b.values, values);
    }
  }
  /// GCC 12 warns of the forms without a mask.
  NDRT_AVX512 void clip(const Avx512Lanes& lowest, const Avx512Lanes& highest) {
    values = _mm512_maskz_min_ps(0xffff, highest.values, _mm512_maskz_max_ps(0xffff, lowest.values, values));
  }
  NDRT_AVX512 void scale_negative(const Avx512Lanes& slopes) {
    values = _mm512_mask_mul_ps(values, _mm512_cmp_ps_mask(values, __m512{}, _CMP_LT_OQ), values, slopes.values);
  }
  NDRT_AVX512 T total() const {
    using Half = typename Avx2Lanes<T>::Vector;
    const auto whole = __m512(values);
    return Avx2Lanes<T>{Half(_mm512_extractf32x8_ps(whole, 0)) + Half(_mm512_extractf32x8_ps(whole, 1))}.total();
  }

  static __mmask16 mask(int count) { return static_cast<__mmask16>((1U << (kIsFloat ? count : 2 * count)) - 1); }

  Vector values;
};

#undef NDRT_AVX2
#undef NDRT_AVX512

#endif

}  // namespace ndrt::detail
