#pragma once

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/sort/ordering.h"

namespace ndrt::detail {

/// Sorts lines by insertion, one in each lane of a vector, and so without a branch. It keeps only their first k,
/// which must not be more than kShortLine.
template <class Word>
class LaneSorter {
 public:
  static constexpr int kLanes = 16;

  explicit LaneSorter(const Ordering<Word>& job) : job_(job) {
    std::fill_n(keys_[0], kLanes, 0);
    std::fill_n(positions_[0], kLanes, 0);
  }

  /// Sorts kLanes lines, or those that are left.
  void sort(std::int64_t first_line) {
    const Ordering<Word> job = job_;
    const auto lines = smaller<std::int64_t>(kLanes, job.lines - first_line);
    std::int64_t from[kLanes] = {};  // Spare lanes sort the first line of all.
    std::int64_t to[kLanes];
    std::int64_t outer = first_line / job.inner;
    std::int64_t column = first_line % job.inner;
    for (int lane = 0; lane < lines; ++lane) {
      from[lane] = outer * job.length * job.inner + column;
      to[lane] = outer * job.k * job.inner + column;
      if (++column == job.inner) column = 0, ++outer;
    }
    for (std::int64_t start = 0; start < job.length; start += kShortLine) {
      const auto count = smaller<std::int64_t>(kShortLine, job.length - start);
      job.visit_width([&]<class Stored>(Stored) {
        for (std::int64_t i = 0; i < count; ++i) {
          const Stored* elements = static_cast<const Stored*>(job.elements) + (start + i) * job.inner;
          for (int lane = 0; lane < kLanes; ++lane) fresh_[i][lane] = elements[from[lane]];
        }
      });
      vectorized([=, this] { insert(start, count); });
    }
    for (int lane = 0; lane < lines; ++lane) {
      for (std::int64_t i = 0; i < job.k; ++i)
        job.emit(to[lane] + i * job.inner, keys_[i + 1][lane], from[lane], positions_[i + 1][lane]);
    }
  }

 private:
  /// Inserts the fresh elements, whose positions are from `start` on.
  void insert(std::int64_t start, std::int64_t count) {
    const KeyCode<Word> code = job_.code;
    const std::int64_t k = job_.k;
    for (std::int64_t i = 0; i < count; ++i) {
      const Word position = static_cast<Word>(start) + static_cast<Word>(i);
      Word fresh[kLanes];
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) fresh[lane] = code.encode(fresh_[i][lane]);
      if (start + i < k) {
        std::copy_n(fresh, kLanes, keys_[position + 1]);
        std::fill_n(positions_[position + 1], kLanes, position);
      }
#pragma GCC unroll 1
      for (std::int64_t slot = smaller(start + i + 1, k); slot > 0; --slot) {
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane) {
          const Word key = fresh[lane];
          const Word own = keys_[slot][lane];
          const Word before = keys_[slot - 1][lane];
          const Word own_position = positions_[slot][lane];
          const Word position_before = positions_[slot - 1][lane];
          const Word kept = key < own ? position : own_position;
          positions_[slot][lane] = key < before ? position_before : kept;
          keys_[slot][lane] = larger(before, smaller(key, own));
        }
      }
    }
  }

  // Slot 0 holds the lowest key, which nothing moves.
  alignas(64) Word keys_[kShortLine + 1][kLanes];
  Word positions_[kShortLine + 1][kLanes];
  Word fresh_[kShortLine][kLanes];
  const Ordering<Word>& job_;
};

}  // namespace ndrt::detail
