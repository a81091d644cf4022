// Only one thread may write to each place, or the last entry would not always win.

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "ops/indexing/put.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

struct Write {
  std::int64_t entry;
  std::int64_t offset;
};

template <class Word>
class CpuPut {
 public:
  CpuPut(const Put& job, bool are_distinct)
      : job_(job), places_(job.places, job.count), are_distinct_(are_distinct) {}

  void run() const {
    const bool is_wide = job_.outer.size() * job_.slice.size() * job_.width >= 256;
    is_wide ? write_last_entries() : write_all_entries();
  }

 private:
  static constexpr std::int64_t kBatch = 256;
  static constexpr std::int64_t kAhead = 16;

  /// Elements `begin` up to `end` of the slices of `writes`.
  void write(std::span<const Write> writes, std::int64_t outer, std::int64_t begin, std::int64_t end) const {
    Word* const data = reinterpret_cast<Word*>(job_.data) + job_.outer.offset(outer);
    const std::int64_t width = job_.slice.size();
    const auto number = static_cast<Word>(job_.number);
    const bool is_number = job_.values == nullptr;
    const Word* values =
        is_number ? &number : reinterpret_cast<const Word*>(job_.values) + outer * job_.count * width;
    const bool is_dense = job_.slice.is_dense();
    for (std::int64_t k = 0; k < std::ssize(writes); ++k) {
      if (is_dense && k + kAhead < std::ssize(writes)) {
        const Word* ahead = data + writes[k + kAhead].offset;
        __builtin_prefetch(ahead + begin, 1);
        __builtin_prefetch(ahead + end - 1, 1);
      }
      Word* const to = data + writes[k].offset;
      const Word* const from = is_number ? values : values + writes[k].entry * width;
      if (width == 1) {
        *to = *from;
      } else if (!is_dense) {
        for (std::int64_t i = begin; i < end; ++i) to[job_.slice.offset(i)] = from[is_number ? 0 : i];
      } else if (is_number) {
        std::fill(to + begin, to + end, number);
      } else {
        copy_bytes(to + begin, from + begin, (end - begin) * std::int64_t{sizeof(Word)});
      }
    }
  }

  std::vector<Write> last_entries() const {
    std::vector<Write> writes;
    writes.reserve(smaller(job_.count, job_.indexed.size()));
    // A hash set of the places that later entries have, each plus 1.
    std::vector<std::int64_t> taken(are_distinct_ ? 0 : std::bit_ceil(2 * writes.capacity()));
    for (std::int64_t entry = job_.count - 1; entry >= 0; --entry) {
      const std::int64_t place = places_.data()[entry];
      if (!are_distinct_) {
        std::uint64_t slot = scrambled(place) & (taken.size() - 1);
        while (taken[slot] != 0 && taken[slot] != place + 1) slot = (slot + 1) & (taken.size() - 1);
        if (std::exchange(taken[slot], place + 1) != 0) continue;
      }
      writes.push_back({entry, job_.indexed.offset(place)});
    }
    std::ranges::reverse(writes);
    return writes;
  }

  /// Wide slices repay the search for the entries that win, which may then be written in any order.
  void write_last_entries() const {
    const std::vector<Write> writes = last_entries();
    const auto count = std::ssize(writes);
    // If slices are strided, neighbouring places may share cache lines, so a few elements of each go at a time.
    const auto piece = smaller<std::int64_t>(job_.slice.size(), job_.slice.is_dense() ? 16384 : 16);
    const std::int64_t pieces = ceil_div(job_.slice.size(), piece);
    parallel_for(job_.outer.size() * pieces * count, grain_for(piece), [&](std::int64_t begin, std::int64_t end) {
      while (begin < end) {
        const std::int64_t first = begin / count % pieces * piece;
        const std::int64_t run = smaller(end - begin, count - begin % count);
        write(std::span(writes).subspan(begin % count, run), begin / count / pieces, first,
              smaller(first + piece, job_.slice.size()));
        begin += run;
      }
    });
  }

  /// Each thread goes through the entries in order, and writes those whose places are in its share.
  void write_all_entries() const {
    const std::int64_t grain = grain_for(8 + job_.outer.size() * job_.slice.size());
    const std::int64_t parts = std::clamp<std::int64_t>(job_.count / grain, 1, num_threads());
    parallel_for(parts, 1, [&](std::int64_t first_part, std::int64_t end_part) {
      const std::int64_t* places = places_.data();
      // Places that cannot repeat are simply divided.
      const std::int64_t share = ceil_div(job_.count, parts);
      const std::int64_t end = are_distinct_ ? smaller(job_.count, end_part * share) : job_.count;
      const std::uint64_t lowest = are_distinct_ ? 0 : first_part;
      const std::uint64_t owned = are_distinct_ ? parts : end_part - first_part;
      Write writes[kBatch];
      for (std::int64_t entry = are_distinct_ ? first_part * share : 0; entry < end;) {
        std::size_t count = 0;
        for (; entry < end && count < kBatch; ++entry) {
          const std::int64_t place = places[entry];
          writes[count] = {entry, place};
          // Neighbours stay together, since they share cache lines.
          count += (scrambled(place >> 6) % (1ULL << 32) * parts >> 32) - lowest < owned ? 1 : 0;
        }
        for (Write& each : std::span(writes, count)) each.offset = job_.indexed.offset(each.offset);
        for (std::int64_t outer = 0; outer < job_.outer.size(); ++outer)
          write({writes, count}, outer, 0, job_.slice.size());
      }
    });
  }

  const Put& job_;
  HostPositions places_;
  bool are_distinct_;
};

}  // namespace

void put_on_cpu(const KernelCall& call) {
  const Put job(call);
  if (job.count == 0 || call.input(0).size() == 0) return;
  visit_word(call.input(0).dtype(),
             [&]<class Word>(Word) { CpuPut<Word>(job, call.options<PutOptions>().are_distinct).run(); });
}

}  // namespace ndrt::detail
