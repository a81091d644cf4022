#include <ndrt/runtime/detail/cpu.h>

#include "ops/indexing/gather.h"
#include "ops/indexing/words.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// How many rows before its turn a row is fetched. The CPU cannot foresee a random one.
constexpr std::int64_t kRowsAhead = 16;

/// Where a rectangle of the plan's first two axes starts.
template <class Word>
struct Corner {
  void advance(const Plan::Axis& axis, std::int64_t count = 1) {
    out += count * axis.strides[Gather::kOut];
    data += count * axis.strides[Gather::kData];
    index += count * axis.strides[Gather::kIndices];
    step += count * axis.strides[Gather::kSteps];
  }

  Word* out;
  const Word* data;
  const std::int64_t* index;
  std::int64_t step;
};

template <class Word, auto Copy>
void copy_rows(const Gather& gather, Corner<Word> at, std::int64_t columns, const Plan::Axis rows) {
  const std::int64_t stride = gather.axis_stride;
  const std::int64_t bytes = columns * std::int64_t{sizeof(Word)};
  const auto copy = [&](std::int64_t position) {
    Copy(reinterpret_cast<std::byte*>(at.out), reinterpret_cast<const std::byte*>(at.data + position * stride),
         bytes);
  };
  const Source source = gather.source;
  std::int64_t row = 0;
  for (; source == Source::indexed && row + kRowsAhead < rows.extent; ++row, at.advance(rows)) {
    const Word* later = at.data + kRowsAhead * rows.strides[Gather::kData] +
                        at.index[kRowsAhead * rows.strides[Gather::kIndices]] * stride;
    __builtin_prefetch(later);
    __builtin_prefetch(later + columns - 1);
    copy(*at.index);
  }
  for (; row < rows.extent; ++row, at.advance(rows)) {
    const std::int64_t position = source_position(source, *at.index, at.step);
    if (position < 0) {
      fill_row(at.out, columns, gather.masked_bits);
    } else {
      copy(position);
    }
  }
}

template <class Word>
auto rows_copier(std::size_t bytes) -> decltype(&copy_rows<Word, copy_bytes>) {
  if (bytes > 64 || bytes < 4) return copy_rows<Word, copy_bytes>;
  if (bytes >= 32) return copy_rows<Word, copy_ends<32>>;
  if (bytes >= 16) return copy_rows<Word, copy_ends<16>>;
  if (bytes >= 8) return copy_rows<Word, copy_ends<8>>;
  return copy_rows<Word, copy_ends<4>>;
}

template <class Word, Source Kind>
void copy_each_element(const Gather& gather, Corner<Word> first, const Plan::Axis columns, const Plan::Axis rows) {
  const std::int64_t stride = gather.axis_stride;
  const auto masked = static_cast<Word>(gather.masked_bits);
  for (std::int64_t row = 0; row < rows.extent; ++row, first.advance(rows)) {
    Corner<Word> at = first;
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns.extent; ++column, at.advance(columns)) {
      if constexpr (Kind == Source::masked) {
        // Without a branch, which ragged lengths would make hard to predict.
        const Word kept = Word{0} - Word{at.step < *at.index};
        *at.out = (at.data[at.step * stride] & kept) | (masked & ~kept);
      } else {
        *at.out = at.data[source_position(Kind, *at.index, at.step) * stride];
      }
    }
  }
}

/// `take` along the last axis: the columns differ only in their index.
template <class Word>
void take_columns(const Gather& gather, Corner<Word> at, std::int64_t columns, const Plan::Axis rows) {
  const std::int64_t stride = gather.axis_stride;
  for (std::int64_t row = 0; row < rows.extent; ++row, at.advance(rows)) {
    for (std::int64_t column = 0; column < columns; ++column) at.out[column] = at.data[at.index[column] * stride];
  }
}

template <class Word>
void gather_range(const Gather& gather, const std::int64_t* positions, std::int64_t begin, std::int64_t end) {
  const Plan& plan = gather.plan;
  while (begin < end) {
    Plan::Axis columns = plan.axes[0];
    Plan::Axis rows = plan.rank > 1 ? plan.axes[1] : Plan::Axis{1, {}};
    const std::int64_t column = begin % columns.extent;
    const std::int64_t whole_rows = column == 0 ? (end - begin) / columns.extent : 0;
    rows.extent = std::clamp<std::int64_t>(whole_rows, 1, rows.extent - begin / columns.extent % rows.extent);
    columns.extent = smaller(columns.extent - column, end - begin);
    const auto offsets = plan.locate(begin);
    const Corner<Word> at{reinterpret_cast<Word*>(plan.data[Gather::kOut]) + offsets[Gather::kOut],
                          reinterpret_cast<const Word*>(plan.data[Gather::kData]) + offsets[Gather::kData],
                          positions + (plan.data[Gather::kIndices] - gather.origin) + offsets[Gather::kIndices],
                          plan.data[Gather::kSteps] - gather.origin + offsets[Gather::kSteps]};
    if (gather.has_rows()) {
      rows_copier<Word>(columns.extent * sizeof(Word))(gather, at, columns.extent, rows);
    } else if (gather.source == Source::indexed && columns.strides[Gather::kOut] == 1 &&
               columns.strides[Gather::kData] == 0 && columns.strides[Gather::kIndices] == 1) {
      take_columns(gather, at, columns.extent, rows);
    } else if (gather.source == Source::indexed) {
      copy_each_element<Word, Source::indexed>(gather, at, columns, rows);
    } else if (gather.source == Source::masked) {
      copy_each_element<Word, Source::masked>(gather, at, columns, rows);
    } else {
      copy_each_element<Word, Source::reversed>(gather, at, columns, rows);
    }
    begin += columns.extent * rows.extent;
  }
}

}  // namespace

void gather_on_cpu(const KernelCall& call, const Gather& gather) {
  const HostPositions positions(gather.indices, call.input(1).size());
  visit_word(call.output().dtype(), [&]<class Word>(Word) {
    parallel_for(gather.plan.size, grain_for(gather.has_rows() ? 1 : 4), [&](std::int64_t begin, std::int64_t end) {
      gather_range<Word>(gather, positions.data(), begin, end);
    });
  });
}

}  // namespace ndrt::detail
