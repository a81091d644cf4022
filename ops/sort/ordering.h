#pragma once

// What sort, argsort and topk all do: put the first k elements of each line in order. Kernels compare unsigned
// keys, so they are compiled for two widths of word and not for each dtype.

#include <ndrt/ops/op.h>

#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// The kernels take lines up to this long along any axis, and longer ones only along a dense one.
inline constexpr int kShortLine = 64;

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

template <class Word>
NDRT_INLINE unsigned digit_of(Word key, int pass) {
  return static_cast<unsigned>(key >> (pass * kDigitBits)) % kDigits;
}

struct OrderOptions {
  int axis;
  std::int64_t k;
  bool ascending;
};

/// Turns the bits of an element into a key that sorts as the element should. NaN is above everything, and -0 equals
/// 0.
template <class Word>
class KeyCode {
 public:
  KeyCode(DType dtype, bool ascending)
      : all_(~Word{0} >> 8 * (sizeof(Word) - itemsize(dtype))), flip_(ascending ? 0 : all_) {
    visit_dtype(dtype, [&]<class T>(T) {
      if (!std::is_unsigned_v<T>) sign_ = all_ - (all_ >> 1);
      if constexpr (!std::is_integral_v<T>) {
        constexpr int kFractionBits = sizeof(T) == 8               ? 52
                                      : sizeof(T) == 4             ? 23
                                      : std::is_same_v<T, float16> ? 10
                                                                   : 7;
        if constexpr (sizeof(T) <= sizeof(Word)) infinity_ = (sign_ - 1) >> kFractionBits << kFractionBits;
      }
    });
  }

  NDRT_INLINE bool is_float() const { return infinity_ != 0; }

  NDRT_INLINE Word encode(Word bits) const { return is_float() ? encode_float(bits) : encode_integer(bits); }
  NDRT_INLINE Word encode_integer(Word bits) const { return bits ^ sign_ ^ flip_; }
  NDRT_INLINE Word encode_float(Word bits) const {
    const Word magnitude = bits & (sign_ - 1);
    const Word of_number = bits == magnitude ? sign_ + magnitude : sign_ - magnitude;
    return (magnitude > infinity_ ? all_ : of_number) ^ flip_;
  }

  /// Whether several elements have this key, so that `decode` cannot tell which it was.
  NDRT_INLINE bool is_shared(Word key) const {
    return is_float() && ((key ^ flip_) == sign_ || (key ^ flip_) == all_);
  }

  NDRT_INLINE Word decode(Word key) const {
    key ^= flip_;
    return !is_float() || key >= sign_ ? key ^ sign_ : (sign_ - key) | sign_;
  }

 private:
  Word all_;
  Word flip_;
  Word sign_ = 0;
  Word infinity_ = 0;  ///< 0 for integers.
};

/// Dense elements of shape (outer, length, inner), and dense results of shape (outer, k, inner). A Word holds a
/// key, and a position in a line with two bits to spare.
template <class Word>
struct Ordering {
  Ordering(const ArrayView& input, const OrderOptions& options)
      : code(input.dtype(), options.ascending), width(itemsize(input.dtype())), k(options.k) {
    const AroundAxis shape(input.shape(), options.axis);
    lines = shape.outer * shape.inner;
    length = shape.extent;
    inner = shape.inner;
  }

  /// The call's outputs are the values, the indices, or both.
  Ordering(const KernelCall& call, bool has_values) : Ordering(call.input(0), call.options<OrderOptions>()) {
    elements = address(call.input(0));
    if (has_values) values = address(call.output(0));
    if (!has_values || call.num_outputs() == 2) indices = call.output(call.num_outputs() - 1).data<std::int64_t>();
  }

  /// Calls `visitor(Stored{})` with the unsigned type that is as wide as an element.
  template <class Visitor>
  NDRT_INLINE void visit_width(const Visitor& visitor) const {
    if (width == sizeof(Word)) return visitor(Word{});
    if (width == 2) return visitor(std::uint16_t{});
    if (sizeof(Word) == 4 || width == 1) return visitor(std::uint8_t{});
    visitor(std::uint32_t{});
  }

  NDRT_INLINE Word bits_at(std::int64_t offset) const {
    Word bits = 0;
    visit_width([&](auto stored) { bits = static_cast<const decltype(stored)*>(elements)[offset]; });
    return bits;
  }

  /// Writes result `to`. It is the element at `position` of the line that starts at offset `first`.
  NDRT_INLINE void emit(std::int64_t to, Word key, std::int64_t first, Word position) const {
    const auto index = static_cast<std::int64_t>(position);
    if (indices != nullptr) indices[to] = origins != nullptr ? origins[first + index] : index;
    if (values == nullptr) return;
    const Word bits = code.is_shared(key) ? bits_at(first + index * inner) : code.decode(key);
    visit_width(
        [&](auto stored) { static_cast<decltype(stored)*>(values)[to] = static_cast<decltype(stored)>(bits); });
  }

  KeyCode<Word> code;
  int width;  ///< The bytes of an element, which are also the passes of a radix sort.
  std::int64_t k;
  std::int64_t lines;
  std::int64_t length;
  std::int64_t inner;
  const void* elements = nullptr;
  const std::int64_t* origins = nullptr;  ///< If the elements were selected from longer lines, their indices there.
  void* values = nullptr;
  std::int64_t* indices = nullptr;
};

/// Calls `visitor(Word{})` with the narrowest word that serves. They are the types of CUDA's atomics.
template <class Visitor>
auto visit_key_word(const ArrayView& input, const OrderOptions& options, const Visitor& visitor) {
  return itemsize(input.dtype()) <= 4 && input.shape()[options.axis] < 1 << 30 ? visitor(0U) : visitor(0ULL);
}

void order_on_cpu(const KernelCall& call, bool has_values);
void order_on_gpu(const KernelCall& call, bool has_values);
std::int64_t order_workspace_on_gpu(const ArrayView& input, const OrderOptions& options);

}  // namespace ndrt::detail
