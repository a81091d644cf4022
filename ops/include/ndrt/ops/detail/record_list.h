#pragma once

#include <ndrt/runtime/config.h>

#include <cstddef>
#include <initializer_list>

namespace ndrt::detail {

[[noreturn]] NDRT_API void name_an_array_for_a_longer_list(std::size_t capacity);

/// A list in a record, such as an op's inputs, which can be a compile-time constant. A constant cannot allocate, so
/// a list of more than Capacity entries is given as a named array, which must live for good.
template <class T, std::size_t Capacity>
class RecordList {
 public:
  static constexpr std::size_t kCapacity = Capacity;

  constexpr RecordList() = default;
  constexpr RecordList(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }
  template <std::size_t Size>
  constexpr RecordList(const T (&array)[Size]) : size_(Size), array_(array) {
    for (std::size_t i = 0; Size <= Capacity && i < Size; ++i) items_[i] = array[i];
  }

  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return size_ <= Capacity ? items_ : array_; }
  constexpr const T* end() const { return begin() + size_; }
  constexpr const T& back() const { return begin()[size_ - 1]; }
  constexpr const T& operator[](std::size_t i) const { return begin()[i]; }
  /// Past Capacity, the entry is the named array's own.
  constexpr T& operator[](std::size_t i) { return const_cast<T&>(begin()[i]); }

  constexpr void push_back(const T& item) {
    if (size_ >= Capacity) name_an_array_for_a_longer_list(Capacity);
    items_[size_++] = item;
  }

 private:
  std::size_t size_ = 0;
  const T* array_ = nullptr;
  T items_[Capacity] = {};
};

}  // namespace ndrt::detail
