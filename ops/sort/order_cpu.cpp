// Short lines are sorted by insertion, one in each lane of a vector, and long ones by a radix sort. For a small k,
// a bound on the k-th key first drops nearly all of a line.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ops/sort/insertion_cpu.h"
#include "ops/sort/select_cpu.h"
#include "runtime/internal/gpu.h"

namespace ndrt::detail {
namespace {

/// Calls `body(part, begin, end)` on threads of their own, for `parts` ranges that cover [0, count).
template <class Body>
void in_parts(int parts, std::int64_t count, const Body& body) {
  const std::int64_t share = ceil_div(count, parts);
  parallel_for(parts, 1, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t part = first; part < end; ++part)
      body(part, smaller(part * share, count), smaller((part + 1) * share, count));
  });
}

/// Sorts long lines one after another, each on up to `threads` threads.
template <class Word>
class LineSorter {
 public:
  LineSorter(const Ordering<Word>& job, int threads)
      : job_(job),
        threads_(threads),
        selects_(4 * job.k <= job.length),
        parts_(threads, {EntryLister<Word>(job)}) {}

  void sort(std::int64_t line) {
    const std::int64_t first = line * job_.length;
    const std::int64_t count = selects_ ? list_candidates(first) : list_all(first);
    const Entry<Word>* sorted = count <= kMostRanked ? sort_by_counting(count) : sort_by_digits(count);
    in_parts(parts_for(job_.k), job_.k, [&](std::int64_t, std::int64_t begin, std::int64_t end) {
      const Ordering<Word> job = job_;
      for (std::int64_t i = begin; i < end; ++i)
        job.emit(line * job.k + i, sorted[i].key, first, sorted[i].position);
    });
  }

 private:
  static constexpr std::int64_t kMostRanked = 48;

  /// What one thread works with.
  struct Part {
    EntryLister<Word> lister;
    std::array<std::array<Word, kDigits>, sizeof(Word)> counts;
    std::pair<Word, Word> range;
  };

  int parts_for(std::int64_t count) const {
    return static_cast<int>(std::clamp<std::int64_t>(count / grain_for(2), 1, threads_));
  }

  /// Makes room for `count` entries, and as many again to sort them into. The pool's pages need not be faulted in.
  void reserve(std::int64_t count) {
    const auto bytes = static_cast<std::int64_t>(2 * count * sizeof(Entry<Word>));
    if (memory_ == nullptr || memory_->bytes < bytes) memory_ = allocate(DeviceCall(cpu()), bytes);
    entries_ = reinterpret_cast<Entry<Word>*>(memory_->data);
  }

  std::int64_t list_all(std::int64_t first) {
    reserve(job_.length);
    in_parts(parts_for(job_.length), job_.length, [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
      parts_[part].lister.list_all(first, begin, end, entries_);
    });
    return job_.length;
  }

  /// Lists some elements, in their order, among which are the first k.
  std::int64_t list_candidates(std::int64_t first) {
    const int parts = parts_for(job_.length);
    in_parts(parts, job_.length, [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
      parts_[part].lister.find_candidates(first, begin, end);
    });
    std::int64_t count = 0;
    for (int part = 0; part < parts; ++part) count += std::ssize(parts_[part].lister.candidates());
    reserve(count);
    Entry<Word>* next = entries_;
    for (int part = 0; part < parts; ++part) next = std::ranges::copy(parts_[part].lister.candidates(), next).out;
    return count;
  }

  const Entry<Word>* sort_by_counting(std::int64_t count) const {
    Entry<Word>* const sorted = entries_ + count;
    vectorized([entries = entries_, sorted, count] {
      Word keys[kMostRanked];
      for (std::int64_t i = 0; i < kMostRanked; ++i) keys[i] = i < count ? entries[i].key : ~Word{0};
      for (Word i = 0; i < static_cast<Word>(count); ++i) {
        Word rank = 0;
#pragma omp simd reduction(+ : rank)
        for (Word j = 0; j < kMostRanked; ++j) rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
        sorted[rank] = entries[i];
      }
    });
    return sorted;
  }

  const Entry<Word>* sort_by_digits(std::int64_t count) {
    Entry<Word>* from = entries_;
    Entry<Word>* to = entries_ + count;
    const int parts = parts_for(count);
    // Small integers of both signs differ in every digit, but not once the lowest is taken from them.
    const auto [lowest, highest] =
        job_.code.is_float() ? std::pair(Word{0}, ~Word{0}) : range_of_keys(parts, count);
    const int passes =
        smaller(job_.width, ceil_div(static_cast<int>(std::bit_width(highest - lowest)), kDigitBits));
    // The counts of a whole line do not change from pass to pass, so one reading can give them all.
    const bool counts_once = parts == 1 && passes == sizeof(Word);
    if (counts_once) count_digits<sizeof(Word)>(parts_[0], {from, from + count}, lowest, 0);
    for (int pass = 0; pass < passes; ++pass) {
      if (!counts_once) {
        in_parts(parts, count, [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
          count_digits<1>(parts_[part], {from + begin, from + end}, lowest, pass);
        });
      }
      if (!turn_counts_into_starts(parts, pass, digit_of(from->key - lowest, pass), count)) continue;
      in_parts(parts, count, [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
        distribute(parts_[part].counts[pass].data(), {from + begin, from + end}, lowest, pass, to);
      });
      std::swap(from, to);
    }
    return from;
  }

  std::pair<Word, Word> range_of_keys(int parts, std::int64_t count) {
    in_parts(parts, count, [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
      std::pair range(~Word{0}, Word{0});
      for (const Entry<Word>& entry : std::span(entries_ + begin, entries_ + end))
        range = {smaller(range.first, entry.key), larger(range.second, entry.key)};
      parts_[part].range = range;
    });
    std::pair range = parts_[0].range;
    for (int part = 1; part < parts; ++part)
      range = {smaller(range.first, parts_[part].range.first), larger(range.second, parts_[part].range.second)};
    return range;
  }

  template <int Passes>
  static void count_digits(Part& part, std::span<const Entry<Word>> entries, Word lowest, int first_pass) {
    for (int pass = 0; pass < Passes; ++pass) part.counts[first_pass + pass].fill(0);
    for (const Entry<Word>& entry : entries) {
      const Word key = entry.key - lowest;
      for (int pass = 0; pass < Passes; ++pass) ++part.counts[first_pass + pass][digit_of(key, first_pass + pass)];
    }
  }

  /// Returns false if all `count` keys have the digit `some_digit`, so that the pass would move nothing.
  bool turn_counts_into_starts(int parts, int pass, unsigned some_digit, std::int64_t count) {
    Word alike = 0;
    for (int part = 0; part < parts; ++part) alike += parts_[part].counts[pass][some_digit];
    if (alike == static_cast<Word>(count)) return false;
    Word start = 0;
    if (parts == 1) {
      for (Word& entry : parts_[0].counts[pass]) start += std::exchange(entry, start);
      return true;
    }
    for (int digit = 0; digit < kDigits; ++digit) {
      for (int part = 0; part < parts; ++part) start += std::exchange(parts_[part].counts[pass][digit], start);
    }
    return true;
  }

  static void distribute(Word* starts, std::span<const Entry<Word>> entries, Word lowest, int pass,
                         Entry<Word>* to) {
    for (const Entry<Word> entry : entries) {
      Entry<Word>* const place = to + starts[digit_of(entry.key - lowest, pass)]++;
      *place = entry;
      // The CPU does not follow this many streams by itself.
      prefetch(place, 1, 64);
    }
  }

  const Ordering<Word>& job_;
  int threads_;
  bool selects_;
  std::vector<Part> parts_;
  std::shared_ptr<Storage> memory_;
  Entry<Word>* entries_ = nullptr;
};

template <class Word>
void order(const Ordering<Word>& job) {
  constexpr int kLanes = LaneSorter<Word>::kLanes;
  if (job.length <= kShortLine || (job.length <= 4 * kShortLine && job.k <= 8 && job.lines >= kLanes)) {
    const std::int64_t grain = grain_for(4 * job.length * kLanes);
    return parallel_for(ceil_div(job.lines, kLanes), grain, [&](std::int64_t begin, std::int64_t end) {
      LaneSorter<Word> sorter(job);
      for (std::int64_t group = begin; group < end; ++group) sorter.sort(group * kLanes);
    });
  }
  // The threads share each of the long lines that would be left over once they have all had as many.
  const int threads = num_threads();
  const std::int64_t shared = job.length >= threads * grain_for(1) ? job.lines % threads : 0;
  parallel_for(job.lines - shared, grain_for(job.length + 8 * job.k), [&](std::int64_t begin, std::int64_t end) {
    LineSorter<Word> sorter(job, 1);
    for (std::int64_t line = begin; line < end; ++line) sorter.sort(line);
  });
  if (shared == 0) return;
  LineSorter<Word> sorter(job, threads);
  for (std::int64_t line = job.lines - shared; line < job.lines; ++line) sorter.sort(line);
}

}  // namespace

void order_on_cpu(const KernelCall& call, bool has_values) {
  if (call.input(0).size() == 0) return;
  visit_key_word(call.input(0), call.options<OrderOptions>(),
                 [&]<class Word>(Word) { order(Ordering<Word>(call, has_values)); });
}

}  // namespace ndrt::detail
