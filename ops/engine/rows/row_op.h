#pragma once

// The row engine runs ops that add something up over each row of an array, and then rewrite the row from the sums.
// It reads a row once wherever the row fits the registers, the shared memory or the cache. A row op tells it:
//   Row, Survey, Sums           small arrays of numbers, which the CPU keeps in vector lanes
//   begin(index, first, pivot)  what is known of a row beforehand. Its piece starts at position `first`
//   survey(row, x)              with kSurveys: a first pass, which finds how to keep the terms in range
//   no_survey(), combine(a, b)
//   surveyed(row, survey)       the row with what that pass found
//   merge(a, b)                 joins two parts of a row that were surveyed apart
//   positions<T, W>(row, first, i)  what the W positions from `first + i` on add to the elements there, as `at`
//   terms(row, x, y, at)        with kSums: what to add up. `y` is the second input's element
//   finish(row, sums)           the row with what `result` needs
//   save(index, row, sums)      stores what belongs to a whole row. It is called once for each
//   result(row, x, y, at)       with kWrites: an element of the output
//   for_each_read(index, visit)  the addresses that `begin` and `save` read for a row, which a GPU fetches early
// The order of the sums depends on the shape, the alignment and the device alone, so results repeat bit for bit.

#include <ndrt/runtime/array_view.h>

#include <array>
#include <cstddef>

#include "ops/internal/math.h"

namespace ndrt::detail {

struct Nothing {};

/// The defaults of a row op that computes in `RealType`.
template <class RealType>
struct RowOp {
  using Real = RealType;
  using Survey = std::array<Real, 1>;
  using Sums = std::array<Real, 1>;

  static constexpr int kInputs = 1;
  static constexpr bool kSurveys = false;
  static constexpr bool kSums = true;
  static constexpr bool kWrites = true;
  /// `begin` is given the row's first element.
  static constexpr bool kNeedsPivot = false;
  /// The result is the first term times `term_factor(row)` or, for a part, `term_factor(part, row)`. The CPU then
  /// keeps the terms, and does not compute them again.
  static constexpr bool kScalesTerms = false;
  /// What a GPU thread keeps of a dense line, over all inputs. With less, too few loads are in flight; with more,
  /// the formula may run out of registers. 0 suits `positions` that read much for each: threads then take single
  /// elements.
  static constexpr int kHeldBytes = 128;

  template <class T, int Width, class Row>
  NDRT_INLINE std::array<Nothing, Width> positions(const Row&, std::int64_t, std::int64_t) const {
    return {};
  }
  template <class Visit>
  NDRT_INLINE void for_each_read(std::int64_t, const Visit&) const {}
  template <class Row, class Totals>
  NDRT_INLINE Row finish(const Row& row, const Totals&) const {
    return row;
  }
  template <class Row, class Totals>
  NDRT_INLINE void save(std::int64_t, const Row&, const Totals&) const {}
};

/// The sums over a part of a row, and what its terms were computed from.
template <class Row, class Sums>
struct Summary {
  Row row;
  Sums sums;
};

template <class Op>
using SummaryOf = Summary<typename Op::Row, typename Op::Sums>;

/// Calls `visit(Real{})` with the type in which a floating `dtype` is computed.
template <class Visit>
void visit_real(DType dtype, const Visit& visit) {
  dtype == DType::float64 ? visit(double{}) : visit(float{});
}

struct AddEach {
  template <class Sums>
  NDRT_INLINE Sums operator()(Sums a, const Sums& b) const {
    for (std::size_t k = 0; k < a.size(); ++k) a[k] += b[k];
    return a;
  }
};

/// A dense array beside the rows, such as a weight for each position. It holds Real or a half type, which is
/// tested at run time to spare a kernel for each.
template <class Real>
class Floats {
 public:
  Floats() = default;
  Floats(void* data, DType dtype) : data_(data), dtype_(dtype) {}
  explicit Floats(const ArrayView& view) : Floats(address(view), view.dtype()) {}

  NDRT_INLINE explicit operator bool() const { return data_ != nullptr; }

  NDRT_INLINE Real operator[](std::int64_t i) const {
    if (sizeof(Real) == 8 || dtype_ == DType::float32) return as<Real>()[i];
    return dtype_ == DType::float16 ? static_cast<Real>(as<float16>()[i]) : static_cast<Real>(as<bfloat16>()[i]);
  }

  NDRT_INLINE void set(std::int64_t i, Real value) const {
    if (sizeof(Real) == 8 || dtype_ == DType::float32) {
      as<Real>()[i] = value;
    } else if (dtype_ == DType::float16) {
      as<float16>()[i] = convert<float16>(value);
    } else {
      as<bfloat16>()[i] = convert<bfloat16>(value);
    }
  }

  /// `Width` neighbours. The array holds either T or Real.
  template <class T, int Width>
  NDRT_INLINE std::array<Real, Width> read(std::int64_t first) const {
    if constexpr (kIsHalf<T>) {
      if (dtype_ != DType::float32) return widen<Width>(as<T>() + first);
    }
    return widen<Width>(as<Real>() + first);
  }

 private:
  template <class T>
  NDRT_INLINE T* as() const {
    return static_cast<T*>(data_);
  }

  template <int Width, class T>
  NDRT_INLINE static std::array<Real, Width> widen(const T* elements) {
    std::array<Real, Width> values;
    if constexpr (Width > 1) {
      struct alignas(16) Aligned {
        T items[Width];
      };
      if (reinterpret_cast<std::uintptr_t>(elements) % alignof(Aligned) == 0) {
        const Aligned packet = *reinterpret_cast<const Aligned*>(elements);
        for (int k = 0; k < Width; ++k) values[k] = packet.items[k];
        return values;
      }
    }
    for (int k = 0; k < Width; ++k) values[k] = elements[k];
    return values;
  }

  void* data_ = nullptr;
  DType dtype_ = DType::float32;
};

}  // namespace ndrt::detail
