#include <algorithm>
#include <cmath>

#include "cli/file_tools/tools.h"
#include "ops/internal/moments.h"
#include "params/internal/files/loading.h"
#include "params/internal/files/slabs.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

Statistics statistics_in_slabs(const NDArray& array, Meter& meter) {
  const Describe<double> describe;
  Moments moments = describe.identity();
  Slabs slabs(array, array.dtype());
  for (NDArray slab = slabs.next(); slab.defined(); slab = slabs.next()) {
    const Statistics part = statistics_of(slab);
    const double count = static_cast<double>(slab.size()) - part.non_finite;
    if (count > 0)
      moments = describe.combine(
          moments, {count, part.lowest, part.highest, part.mean, part.deviation * part.deviation * count});
    meter.advance(slab.size());
  }
  double figures[5];
  describe.finish(figures, moments, array.size());
  return {figures[0], figures[1], figures[2], figures[3], figures[4]};
}

Summary summarize(const NDArray& array, Meter& meter) {
  Summary summary{statistics_in_slabs(array, meter), {}};
  constexpr auto kBins = static_cast<double>(std::tuple_size_v<decltype(summary.histogram)>);
  // Halved, since the whole range may be too wide for a double.
  const double start = summary.statistics.lowest / 2;
  const double range = summary.statistics.highest / 2 - start;
  Slabs slabs(array, DType::float64);
  for (NDArray slab = slabs.next(); slab.defined(); slab = slabs.next()) {
    for (const double value : std::span(slab.data<double>(), slab.size())) {
      if (!std::isfinite(value)) continue;
      const double bin = range > 0 ? (value / 2 - start) / range * kBins : 0;
      ++summary.histogram[static_cast<std::size_t>(std::clamp(bin, 0.0, kBins - 1))];
    }
    meter.advance(slab.size());
  }
  return summary;
}

}  // namespace

Totals totals_of(const OpenFile& file, std::span<const std::size_t> indices) {
  // Sparse arrays can claim any size, so the sums saturate.
  constexpr std::uint64_t kMost = INT64_MAX;
  Totals totals;
  for (const std::size_t index : indices) {
    const FileEntry& entry = file.entries[index];
    totals.values = std::min(kMost, totals.values + (is_foreign(entry) ? 0 : entry.nbytes / itemsize(entry.dtype)));
    totals.bytes = std::min(kMost, totals.bytes + entry.nbytes);
  }
  totals.size_text = describe_bytes(static_cast<std::int64_t>(totals.bytes));
  return totals;
}

std::vector<std::optional<Summary>> summarize(const OpenFile& file, std::span<const std::size_t> indices,
                                              const Progress& progress) {
  const auto has_values = [&](std::size_t index) {
    return file.entries[index].defined && !is_foreign(file.entries[index]);
  };
  std::vector<std::size_t> readable;
  std::ranges::copy_if(indices, std::back_inserter(readable), has_values);
  const EntryBuffer buffer(file, readable);
  Meter meter(progress);
  for (const std::size_t index : readable) meter.expect(file.entries[index], 2);
  std::vector<std::optional<Summary>> summaries;
  for (const std::size_t index : indices)
    summaries.push_back(has_values(index) ? std::optional(summarize(buffer.load(index), meter)) : std::nullopt);
  return summaries;
}

}  // namespace ndrt::detail
