#include "ops/joining/assemble.cuh"
#include "ops/joining/concat.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {

template <std::size_t Capacity>
struct PartTable {
  struct Entry {
    const void* data;
    int row_stride;
    int column_stride;
  };

  int count;
  int starts[Capacity + 1];
  Entry entries[Capacity];

  explicit PartTable(std::span<const JoinedPart> parts) : count(static_cast<int>(parts.size())) {
    starts[0] = 0;
    for (int i = 0; i < count; ++i) {
      starts[i + 1] = static_cast<int>(parts[i].end);
      entries[i] = {parts[i].data, static_cast<int>(parts[i].row_stride), static_cast<int>(parts[i].column_stride)};
    }
  }

  template <class Word>
  __device__ const Word* row_of(int part, int row) const {
    return static_cast<const Word*>(entries[part].data) + std::int64_t{row} * entries[part].row_stride;
  }

  template <class Word>
  __device__ Assembled<Word> load(int row, int column, int wanted) const {
    constexpr int kLength = kAssembledLength<Word>;
    int part = 0;
    for (int past = count; past - part > 1;) {
      const int middle = (part + past) / 2;
      const bool is_reached = starts[middle] <= column;
      part = is_reached ? middle : part;
      past = is_reached ? past : middle;
    }
    int stride = entries[part].column_stride;
    int left = starts[part + 1] - column;
    const Word* from = row_of<Word>(part, row) + std::int64_t{column - starts[part]} * stride;
    if (left >= kLength) return load_stretch(from, stride);
    Assembled<Word> pack{};
#pragma unroll
    for (int k = 0; k < kLength; ++k, --left, from += stride) {
      if (left == 0) {
        if (++part == count) {
          part = 0;
          ++row;
        }
        from = row_of<Word>(part, row);
        stride = entries[part].column_stride;
        left = starts[part + 1] - starts[part];
      }
      if (k < wanted) pack.items[k] = *from;
    }
    return pack;
  }
};

void join_on_gpu(StreamHandle stream, const JoinedParts& joined) {
  // A launch takes longer with large arguments.
  constexpr std::size_t kFew = 16;
  const std::int64_t width = joined.parts.back().end;
  const AssembledRows out{joined.out, Divisor(static_cast<std::uint32_t>(width)),
                          static_cast<std::uint32_t>(joined.rows == 1 ? width : joined.pitch),
                          static_cast<int>(joined.rows * width)};
  visit_word(joined.dtype, [&]<class Word>(Word) {
    if (joined.parts.size() <= kFew) return assemble<Word>(stream, out, PartTable<kFew>(joined.parts));
    assemble<Word>(stream, out, PartTable<kMostJoinedOnGpu>(joined.parts));
  });
}

}  // namespace ndrt::detail
