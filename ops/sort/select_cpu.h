#pragma once

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <utility>

#include "ops/sort/ordering.h"

namespace ndrt::detail {

template <class Word>
struct Entry {
  Word key;
  Word position;
};

/// Lists the entries that are to be sorted, for positions `begin` up to `end` of the line at offset `first`.
template <class Word>
class EntryLister {
 public:
  explicit EntryLister(const Ordering<Word>& job) : job_(job) {}

  /// Each goes to its position in `entries`.
  void list_all(std::int64_t first, std::int64_t begin, std::int64_t end, Entry<Word>* entries) {
    for (; begin < end; begin += kChunk) {
      const std::int64_t count = smaller(kChunk, end - begin);
      const Word* keys = encode(first + begin, count);
      for (std::int64_t i = 0; i < count; ++i)
        entries[begin + i] = {keys[i], static_cast<Word>(begin) + static_cast<Word>(i)};
    }
  }

  /// The elements are dealt into 2k groups or more. The k-th of the groups' minima is a bound on the k-th key, and
  /// of random keys only about 1.4k are within it.
  void find_candidates(std::int64_t first, std::int64_t begin, std::int64_t end) {
    const std::int64_t groups = round_up(2 * job_.k, end - begin < 1024 ? 16 : 64);
    const std::int64_t chunk = round_up(larger(2 * kChunk, 8 * groups), groups);
    minima_.assign(groups, ~Word{0});
    candidates_.clear();
    Word bound = ~Word{0};
    std::int64_t ties = 0;
    for (; begin < end; begin += chunk) {
      const std::int64_t count = smaller(chunk, end - begin);
      const Word* keys = encode(first + begin, count);
      const Word tighter = smaller(bound, update_bound(minima_.data(), groups, keys, count));
      if (std::exchange(bound, tighter) != tighter) ties = 0;
      for (std::int64_t i = 0; ties < job_.k || bound > 0;) {
        // After k elements that equal the bound, no later one can be among the first k.
        const Word most = ties < job_.k ? bound : bound - 1;
        Entry<Word> found[kFoundAtOnce + kBlock];
        const std::int64_t added = collect(keys, i, count, most, static_cast<Word>(begin), found);
        if (added == 0) break;
        ties += std::count_if(found, found + added, [&](const Entry<Word>& entry) { return entry.key == bound; });
        candidates_.insert(candidates_.end(), found, found + added);
      }
    }
    std::erase_if(candidates_, [&](const Entry<Word>& entry) { return entry.key > bound; });
  }

  /// In their order. The first k are among them.
  const std::vector<Entry<Word>>& candidates() const { return candidates_; }

 private:
  static constexpr std::int64_t kChunk = 4096;
  static constexpr std::int64_t kBlock = 32;
  static constexpr std::int64_t kFoundAtOnce = 32;

  /// The keys of `count` elements from offset `first` on.
  const Word* encode(std::int64_t first, std::int64_t count) {
    if (std::ssize(keys_) < count) keys_.resize(count);
    job_.visit_width([&]<class Stored>(Stored) {
      vectorized(
          [code = job_.code, from = static_cast<const Stored*>(job_.elements) + first, to = keys_.data(), count] {
            const KeyCode<Word> local = code;
#pragma omp simd
            for (std::int64_t i = 0; i < count; ++i) to[i] = local.encode(from[i]);
          });
    });
    return keys_.data();
  }

  /// Deals `keys` into the groups, and returns a bound that k of their minima are within, and ties aside no more.
  Word update_bound(Word* minima, std::int64_t groups, const Word* keys, std::int64_t count) const {
    Word bound = 0;
    vectorized([=, &bound, k = static_cast<Word>(job_.k)] {
      for (std::int64_t start = 0; start < count; start += groups) {
        const std::int64_t dealt = smaller(groups, count - start);
#pragma omp simd
        for (std::int64_t i = 0; i < dealt; ++i) minima[i] = smaller(minima[i], keys[start + i]);
      }
      Word low = ~Word{0};
      Word high = 0;
      for (std::int64_t i = 0; i < groups; ++i) low = smaller(low, minima[i]), high = larger(high, minima[i]);
      while (low < high) {
        const Word middle = low + (high - low) / 2;
        Word within = 0;
#pragma omp simd reduction(+ : within)
        for (std::int64_t i = 0; i < groups; ++i) within += minima[i] <= middle ? 1 : 0;
        high = within >= k ? middle : high;
        low = within <= k ? smaller<Word>(middle + 1, high) : low;
      }
      bound = high;
    });
    return bound;
  }

  /// Advances `next` until the keys end, or it has passed kFoundAtOnce that are at most `most`. Returns their
  /// number.
  static std::int64_t collect(const Word* keys, std::int64_t& next, std::int64_t count, Word most,
                              Word first_position, Entry<Word>* found) {
    std::int64_t total = 0;
    vectorized([=, &next, &total] {
      std::int64_t added = 0;
      std::int64_t start = next;
      for (; start < count && added < kFoundAtOnce; start += kBlock) {
        if (start + kBlock <= count) {
          Word least = ~Word{0};
#pragma GCC unroll 1
          for (std::int64_t i = 0; i < kBlock; ++i) least = smaller(least, keys[start + i]);
          if (least > most) continue;
        }
        for (std::int64_t i = start; i < smaller(start + kBlock, count); ++i) {
          found[added] = {keys[i], static_cast<Word>(first_position + i)};
          added += keys[i] <= most ? 1 : 0;
        }
      }
      next = start;
      total = added;
    });
    return total;
  }

  const Ordering<Word>& job_;
  std::vector<Word> keys_;
  std::vector<Word> minima_;
  std::vector<Entry<Word>> candidates_;
};

}  // namespace ndrt::detail
