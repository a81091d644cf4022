#pragma once

#include <cstdint>
#include <map>
#include <utility>

namespace ndrt::detail::cuda {

/// Free blocks by size. A Block has the members `bytes` and `next`. The caller does the locking.
template <class Block>
class FreeLists {
 public:
  /// Makes a place for one more block of this size, so that `put`, which destructors call, never allocates.
  void expect(std::int64_t bytes) { ++lists_[bytes].expected; }
  /// Undoes one `expect`, for a block that is not in the lists.
  void forget(std::int64_t bytes) noexcept {
    const auto list = lists_.find(bytes);
    if (--list->second.expected == 0) lists_.erase(list);
  }

  void put(Block* block) noexcept { block->next = std::exchange(lists_.find(block->bytes)->second.head, block); }

  /// The smallest free block of `least` to `most` bytes, or null.
  Block* take(std::int64_t least, std::int64_t most) noexcept {
    for (auto list = lists_.lower_bound(least); list != lists_.end() && list->first <= most; ++list) {
      if (Block*& head = list->second.head) return std::exchange(head, head->next);
    }
    return nullptr;
  }

  Block* take_any() noexcept { return take(0, INT64_MAX); }

  /// The size of the largest free block, or 0.
  std::int64_t largest() const noexcept {
    for (auto list = lists_.rbegin(); list != lists_.rend(); ++list) {
      if (list->second.head != nullptr) return list->first;
    }
    return 0;
  }

 private:
  struct List {
    Block* head = nullptr;
    std::int64_t expected = 0;
  };

  std::map<std::int64_t, List> lists_;
};

}  // namespace ndrt::detail::cuda
