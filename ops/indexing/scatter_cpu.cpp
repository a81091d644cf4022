// Each element is the sum of its base and its values in their order, however the work is cut up.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ops/engine/workspace.h"
#include "ops/indexing/scatter.h"
#include "runtime/internal/host_copy.h"

namespace ndrt::detail {
namespace {

/// The totals of this many columns stay in the first-level cache.
constexpr std::int64_t kMostColumns = 2048;
constexpr std::int64_t kEntriesAhead = 16;

/// Along the last axis, a line of totals takes the entries as they come, and no grouping is needed.
bool adds_to_lines(const AroundAxis& result, std::int64_t count) {
  return result.inner == 1 && result.extent <= 8 * count;
}

/// The entries that name position p are entries[starts[p]] up to entries[starts[p + 1]].
struct Groups {
  Groups(Workspace& workspace, std::int64_t extent, std::int64_t count)
      : starts(workspace.take<std::int64_t>(extent + 2)), entries(workspace.take<std::int64_t>(count)) {}

  /// A counting sort, which keeps the entries of each position in order.
  void sort(const std::int64_t* positions, std::int64_t extent, std::int64_t count) const {
    std::int64_t* const ends = starts + 1;
    std::fill_n(starts, extent + 2, 0);
    for (std::int64_t entry = 0; entry < count; ++entry) {
      __builtin_prefetch(ends + positions[smaller(entry + 2 * kEntriesAhead, count - 1)] + 1, 1);
      ++ends[positions[entry] + 1];
    }
    std::partial_sum(ends, ends + extent + 1, ends);
    for (std::int64_t entry = 0; entry < count; ++entry) {
      __builtin_prefetch(ends + positions[smaller(entry + 2 * kEntriesAhead, count - 1)], 1);
      __builtin_prefetch(entries + ends[positions[smaller(entry + kEntriesAhead, count - 1)]], 1);
      entries[ends[positions[entry]]++] = entry;
    }
  }

  std::int64_t* starts;
  std::int64_t* entries;
};

template <class T>
void add_to_lines(const Scatter& scatter, const std::int64_t* positions, std::int64_t begin, std::int64_t end) {
  const std::int64_t extent = scatter.result.extent;
  const std::int64_t count = scatter.count;
  const auto memory = std::make_unique_for_overwrite<ScatterTotal<T>[]>(extent);
  vectorized([&, totals = memory.get()] {
    for (std::int64_t line = begin; line < end; ++line) {
      const T* values = static_cast<const T*>(scatter.values) + line * count;
      T* out = static_cast<T*>(scatter.out) + line * extent;
      if (scatter.base == nullptr) {
        std::fill_n(totals, extent, ScatterTotal<T>{});
      } else {
        const T* base = static_cast<const T*>(scatter.base) + line * extent;
        for (std::int64_t i = 0; i < extent; ++i) totals[i] = to_total(base[i]);
      }
      for (std::int64_t entry = 0; entry < count; ++entry)
        totals[positions[entry]] = totals[positions[entry]] + to_total(values[entry]);
      for (std::int64_t i = 0; i < extent; ++i) out[i] = from_total<T>(totals[i]);
    }
  });
}

template <class T, int Width>
struct Vector {
  using Type [[gnu::vector_size(Width * sizeof(T))]] = T;
};

/// Some columns of one of the `outer` slabs.
template <class T>
struct Strip {
  /// Where no entry is added, the base is copied.
  void copy_base(std::int64_t position) const {
    if (base == nullptr) {
      std::memset(out + position * inner, 0, columns * sizeof(T));
    } else {
      copy_bytes(out + position * inner, base + position * inner, columns * std::int64_t{sizeof(T)});
    }
  }

  /// For Width to 2 * Width columns, whose two ends are added up in registers. They overlap in the middle.
  template <int Width>
  void add_narrow(const Groups& groups, std::int64_t count, std::int64_t begin, std::int64_t end) const {
    using Floats = typename Vector<float, Width>::Type;
    using Doubles = typename Vector<double, Width>::Type;
    const std::int64_t ends[] = {0, columns - Width};
    const auto add_row = [&](Doubles(&totals)[2], const T* row) {
      for (int i = 0; i < 2; ++i) {
        Floats floats;
        std::memcpy(&floats, row + ends[i], sizeof(floats));
        totals[i] += __builtin_convertvector(floats, Doubles);
      }
    };
    std::int64_t place = groups.starts[begin];
    for (std::int64_t position = begin; position < end; ++position) {
      Doubles totals[2] = {};
      if (base != nullptr) {
        totals[0] = totals[1] = -Doubles{};
        add_row(totals, base + position * inner);
      }
      for (const std::int64_t last = groups.starts[position + 1]; place < last; ++place) {
        const T* later = values + groups.entries[smaller(place + kEntriesAhead, count - 1)] * inner;
        __builtin_prefetch(later);
        __builtin_prefetch(later + columns - 1);
        add_row(totals, values + groups.entries[place] * inner);
      }
      for (int i = 0; i < 2; ++i) {
        const Floats floats = __builtin_convertvector(totals[i], Floats);
        std::memcpy(out + position * inner + ends[i], &floats, sizeof(floats));
      }
    }
  }

  void add_wide(std::int64_t position, const std::int64_t* first, const std::int64_t* end) const {
    // The first values are added as the base is read, and the last as the result is written.
    ScatterTotal<T> totals[kMostColumns];
    const auto add = [&, columns = columns](const auto& before, const std::int64_t* entry) {
      const T* row = values + *entry * inner;
      T* to = out + position * inner;
      if (entry + 1 == end) {
        for (std::int64_t i = 0; i < columns; ++i) to[i] = from_total<T>(before(i) + to_total(row[i]));
      } else {
        for (std::int64_t i = 0; i < columns; ++i) totals[i] = before(i) + to_total(row[i]);
      }
    };
    if (base == nullptr) {
      add([](std::int64_t) { return ScatterTotal<T>{}; }, first);
    } else {
      add([row = base + position * inner](std::int64_t i) { return to_total(row[i]); }, first);
    }
    for (const std::int64_t* entry = first + 1; entry < end; ++entry)
      add([&](std::int64_t i) { return totals[i]; }, entry);
  }

  void add(const Groups& groups, std::int64_t count, std::int64_t begin, std::int64_t end) const {
    if constexpr (std::is_same_v<T, float>) {
      if (columns <= 2) return add_narrow<1>(groups, count, begin, end);
      if (columns <= 4) return add_narrow<2>(groups, count, begin, end);
      if (columns <= 8) return add_narrow<4>(groups, count, begin, end);
      if (columns <= 16) return add_narrow<8>(groups, count, begin, end);
      if (columns <= 32) return add_narrow<16>(groups, count, begin, end);
    }
    for (std::int64_t position = begin; position < end; ++position) {
      const std::int64_t first = groups.starts[position];
      const std::int64_t last = groups.starts[position + 1];
      if (first == last) {
        copy_base(position);
      } else {
        add_wide(position, groups.entries + first, groups.entries + last);
      }
    }
  }

  const T* values;
  const T* base;
  T* out;
  std::int64_t inner;
  std::int64_t columns;
};

template <class T>
void add_groups(const Scatter& scatter, const Groups& groups) {
  const std::int64_t extent = scatter.result.extent;
  const std::int64_t inner = scatter.result.inner;
  const std::int64_t strips = ceil_div(inner, kMostColumns);
  const std::int64_t width = ceil_div(inner, strips);
  // Threads get equal numbers of rows, be they of the result or of the values.
  const std::int64_t rows = extent + scatter.count;
  const auto position_at = [&](std::int64_t row) {
    const auto is_before = [&](const std::int64_t& start) { return start + (&start - groups.starts) < row; };
    return std::partition_point(groups.starts, groups.starts + extent, is_before) - groups.starts;
  };
  parallel_for(scatter.result.outer * strips * rows, grain_for(width), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin / rows; index * rows < end; ++index) {
      const std::int64_t column = index % strips * width;
      const std::int64_t offset = index / strips * extent * inner + column;
      const Strip<T> strip{static_cast<const T*>(scatter.values) + index / strips * scatter.count * inner + column,
                           scatter.base == nullptr ? nullptr : static_cast<const T*>(scatter.base) + offset,
                           static_cast<T*>(scatter.out) + offset, inner, smaller(width, inner - column)};
      const std::int64_t first = begin <= index * rows ? 0 : position_at(begin - index * rows);
      const std::int64_t last = end >= (index + 1) * rows ? extent : position_at(end - index * rows);
      vectorized([&] { Strip(strip).add(groups, scatter.count, first, last); });
    }
  });
}

}  // namespace

std::int64_t scatter_workspace_on_cpu(const AroundAxis& result, std::int64_t count) {
  return adds_to_lines(result, count) ? 0 : Workspace::bytes_for<Groups>(result.extent, count);
}

void scatter_on_cpu(const KernelCall& call, const Scatter& scatter) {
  if (call.output().size() == 0) return;
  const AroundAxis& result = scatter.result;
  const HostPositions positions(scatter.indices, scatter.count);
  visit_scattered(call.output().dtype(), [&]<class T>(T) {
    if (adds_to_lines(result, scatter.count)) {
      return parallel_for(
          result.outer, grain_for(result.extent + scatter.count),
          [&](std::int64_t begin, std::int64_t end) { add_to_lines<T>(scatter, positions.data(), begin, end); });
    }
    Workspace workspace(call.workspace());
    const Groups groups(workspace, result.extent, scatter.count);
    groups.sort(positions.data(), result.extent, scatter.count);
    add_groups<T>(scatter, groups);
  });
}

}  // namespace ndrt::detail
