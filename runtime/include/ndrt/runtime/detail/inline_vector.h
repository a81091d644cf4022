#pragma once

#include <ndrt/runtime/config.h>

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace ndrt::detail {

[[noreturn]] NDRT_API void throw_too_many_entries(std::size_t capacity);

/// A vector of fixed capacity that never allocates, and can be a compile-time constant.
template <class T, std::size_t Capacity>
class InlineVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  // Unused entries are left unset at run time: clearing them would show in the cost of a small op.
  constexpr InlineVector() {
    if (std::is_constant_evaluated()) {
      for (T& item : items_) item = T{};
    }
  }
  constexpr InlineVector(std::initializer_list<T> items) : InlineVector(items.begin(), items.end()) {}
  template <std::input_iterator Iterator>
  constexpr InlineVector(Iterator first, Iterator last) : InlineVector() {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }

  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }
  constexpr T& operator[](std::size_t i) { return items_[i]; }
  constexpr const T& operator[](std::size_t i) const { return items_[i]; }
  constexpr T& back() { return items_[size_ - 1]; }
  constexpr const T& back() const { return items_[size_ - 1]; }

  constexpr void push_back(const T& item) {
    if (size_ == Capacity) throw_too_many_entries(Capacity);
    items_[size_++] = item;
  }
  constexpr void pop_back() { --size_; }
  constexpr void resize(std::size_t size, const T& fill = T{}) {
    while (size_ < size) push_back(fill);
    size_ = size;
  }
  constexpr void insert(const T* position, T item) {
    const auto index = static_cast<std::size_t>(position - items_);
    push_back(item);
    for (std::size_t i = size_ - 1; i > index; --i) items_[i] = items_[i - 1];
    items_[index] = item;
  }
  constexpr void erase(const T* position) {
    for (auto i = static_cast<std::size_t>(position - items_); i + 1 < size_; ++i) items_[i] = items_[i + 1];
    --size_;
  }

  friend constexpr bool operator==(const InlineVector& a, const InlineVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a.items_[i] != b.items_[i]) return false;
    }
    return true;
  }

 private:
  std::size_t size_ = 0;
  T items_[Capacity];
};

}  // namespace ndrt::detail
