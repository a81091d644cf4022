#include <algorithm>
#include <array>

#include "cli/src/commands.h"
#include "cli/src/output.h"
#include "cli/src/progress_bar.h"
#include "graph/internal/symbol_or_arrays.h"
#include "ops/internal/statistics.h"
#include "params/internal/files/loading.h"
#include "params/internal/files/slabs.h"

namespace ndrt::detail::cli {
namespace {

struct Summary {
  Statistics statistics;
  /// The finite elements, in equal bins from the lowest to the highest.
  std::array<std::int64_t, 10> histogram;
};
using Summaries = std::vector<std::optional<Summary>>;

Statistics statistics_in_slabs(const NDArray& array, ProgressBar& progress) {
  const Describe<double> describe;
  Moments moments = describe.identity();
  Slabs slabs(array, array.dtype());
  for (NDArray slab = slabs.next(); slab.defined(); slab = slabs.next()) {
    const Statistics part = statistics_of(slab);
    const double count = static_cast<double>(slab.size()) - part.non_finite;
    if (count > 0)
      moments = describe.combine(
          moments, {count, part.lowest, part.highest, part.mean, part.deviation * part.deviation * count});
    progress.advance(slab.size());
  }
  double figures[5];
  describe.finish(figures, moments, array.size());
  return {figures[0], figures[1], figures[2], figures[3], figures[4]};
}

Summary summarize(const NDArray& array, ProgressBar& progress) {
  Summary summary{statistics_in_slabs(array, progress), {}};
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
    progress.advance(slab.size());
  }
  return summary;
}

struct Totals {
  std::uint64_t values = 0;
  std::uint64_t bytes = 0;
};

Totals totals_of(const OpenFile& file, std::span<const std::size_t> indices) {
  // Sparse arrays can claim any size, so the sums saturate.
  constexpr std::uint64_t kMost = INT64_MAX;
  Totals totals;
  for (const std::size_t index : indices) {
    const FileEntry& entry = file.entries[index];
    totals.values = std::min(kMost, totals.values + (is_foreign(entry) ? 0 : entry.nbytes / itemsize(entry.dtype)));
    totals.bytes = std::min(kMost, totals.bytes + entry.nbytes);
  }
  return totals;
}

/// Nothing for an entry that is foreign or not defined.
Summaries summarize(const OpenFile& file, std::span<const std::size_t> indices) {
  const auto has_values = [&](std::size_t index) {
    return file.entries[index].defined && !is_foreign(file.entries[index]);
  };
  std::vector<std::size_t> readable;
  std::ranges::copy_if(indices, std::back_inserter(readable), has_values);
  const EntryBuffer buffer(file, readable);
  ProgressBar progress("inspecting");
  for (const std::size_t index : readable) progress.expect(file.entries[index], 2);
  Summaries summaries;
  for (const std::size_t index : indices)
    summaries.push_back(has_values(index) ? std::optional(summarize(buffer.load(index), progress)) : std::nullopt);
  return summaries;
}

/// A bar for each bin, which is blank only if the bin is empty.
std::string sparkline(const Summary& summary) {
  constexpr const char* kBars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto most = static_cast<double>(std::max<std::int64_t>(std::ranges::max(summary.histogram), 1));
  std::string line;
  for (const std::int64_t count : summary.histogram)
    line += kBars[static_cast<int>(std::ceil(8 * (static_cast<double>(count) / most)))];
  return line;
}

void print_table(const OpenFile& file, const ChosenArrays& chosen, const Summaries& summaries) {
  std::vector<Row> rows = {{{"name", "dtype", "shape", "bytes"}}};
  if (!summaries.empty()) {
    rows[0].cells.insert(rows[0].cells.end(), {"min", "max", "mean", "std", "non-finite"});
    rows[0].remark = "histogram";
  }
  for (std::size_t i = 0; i < chosen.indices.size(); ++i) {
    const FileEntry& entry = file.entries[chosen.indices[i]];
    if (!entry.defined) {
      rows.push_back({{chosen.names[i], "-", "None", "0"}});
      continue;
    }
    const std::string storage = entry.storage == StorageType::dense ? "" : ' ' + to_string(entry.storage);
    rows.push_back(
        {{chosen.names[i], dtype_text(entry), to_string(entry.shape) + storage, fmt::to_string(entry.nbytes)}});
    if (is_foreign(entry)) rows.back().remark = "cannot be loaded";
    if (summaries.empty() || is_foreign(entry)) continue;
    const Summary summary = summaries[i].value_or(Summary{});
    const Statistics& statistics = summary.statistics;
    for (const double figure : {statistics.lowest, statistics.highest, statistics.mean, statistics.deviation})
      rows.back().cells.push_back(fmt::format("{:.4g}", figure));
    rows.back().cells.push_back(fmt::format("{:.0f}", statistics.non_finite));
    rows.back().remark = sparkline(summary);
  }
  const Totals totals = totals_of(file, chosen.indices);
  std::cout << align(std::move(rows), 3)
            << fmt::format("{}, {}, {} ({})\n", counted(chosen.indices.size(), "array"),
                           counted(totals.values, "value"), describe_bytes(static_cast<std::int64_t>(totals.bytes)),
                           to_string(file.format));
  for (const auto& [key, value] : file.metadata)
    std::cout << printable(fmt::format("metadata {}: {}", key, value)) << '\n';
  for (const std::string& name : file.other_members) std::cout << "not an array: " << printable(name) << '\n';
}

Json to_json(const OpenFile& file, const ChosenArrays& chosen, const Summaries& summaries) {
  Json arrays = Json::array();
  for (std::size_t i = 0; i < chosen.indices.size(); ++i) {
    Json& array = arrays.emplace_back(json_layout(file.entries[chosen.indices[i]]));
    array["name"] = json_text(chosen.names[i]);
    if (is_foreign(file.entries[chosen.indices[i]])) array["foreign"] = true;
    const std::optional<Summary> summary = summaries.empty() ? std::nullopt : summaries[i];
    if (!summary) continue;
    const Statistics& statistics = summary->statistics;
    array["stats"] = {{"min", json_number(statistics.lowest)},
                      {"max", json_number(statistics.highest)},
                      {"mean", json_number(statistics.mean)},
                      {"std", json_number(statistics.deviation)},
                      {"non_finite", static_cast<std::int64_t>(statistics.non_finite)},
                      {"histogram", summary->histogram}};
  }
  const Totals totals = totals_of(file, chosen.indices);
  Json json = {{"format", to_string(file.format)},
               {"metadata", file.metadata},
               {"arrays", std::move(arrays)},
               {"totals", {{"arrays", chosen.indices.size()}, {"values", totals.values}, {"bytes", totals.bytes}}}};
  for (const std::string& name : file.other_members) json["other_members"].push_back(json_text(name));
  return json;
}

Json json_values(const NDArray& array) {
  if (!array.defined()) return nullptr;
  if (array.dtype() == DType::bool_) return array.to_vector<bool>();
  if (array.dtype() == DType::uint64) return array.to_vector<std::uint64_t>();
  if (!is_floating(array.dtype())) return array.to_vector<std::int64_t>();
  Json values = Json::array();
  for (const double value : array.to_vector<double>()) values.push_back(json_number(value));
  return values;
}

void print_values(const OpenFile& file, const std::string& name, bool as_json) {
  const std::size_t index = file.index_of(name);
  const NDArray array = load_entries(file, {&index, 1}, cpu())[0];
  if (!as_json) {
    std::cout << printable(name) << (array.defined() ? " =" : " = ") << array << '\n';
    return;
  }
  Json json = json_layout(file.entries[index]);
  json["name"] = json_text(file.label(index));
  json["values"] = json_values(array);
  print_json(json);
}

bool is_for_model(const InspectRequest& request) {
  return request.parameters || !request.shapes.empty() || !request.outputs.empty() || request.dot || request.check;
}

void inspect_arrays(const OpenFile& file, const InspectRequest& request) {
  if (is_for_model(request)) {
    fail(ErrorKind::value,
         "{} is a file of arrays: PARAMS, --shape, --output, --dot and --check are for a model's -symbol.json",
         quote(request.file));
  }
  if (request.values) return print_values(file, *request.values, request.json);
  const ChosenArrays chosen = choose(file, request.naming);
  const Summaries summaries = request.stats ? summarize(file, chosen.indices) : Summaries();
  request.json ? print_json(to_json(file, chosen, summaries)) : print_table(file, chosen, summaries);
}

}  // namespace

bool inspect(const InspectRequest& request, const FileLimits& limits) {
  const auto file = open_symbol_or_arrays(request.file, limits, is_for_model(request));
  if (const Symbol* symbol = std::get_if<Symbol>(&file)) return inspect_model(*symbol, request, limits);
  inspect_arrays(*std::get<1>(file), request);
  return true;
}

}  // namespace ndrt::detail::cli
