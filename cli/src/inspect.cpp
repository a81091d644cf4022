#include <fmt/format.h>
#include <ndrt/fmt.h>

#include <algorithm>
#include <iostream>

#include "cli/src/commands.h"
#include "cli/src/output.h"
#include "cli/src/progress_bar.h"
#include "params/internal/files/loading.h"
#include "params/internal/text.h"

namespace ndrt::cli {
namespace {

using detail::ChosenArrays;
using detail::OpenFile;
using detail::Summary;
using Summaries = std::vector<std::optional<Summary>>;

/// A bar for each bin, in which only an empty one is blank.
std::string sparkline(const Summary& summary) {
  constexpr const char* kBars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto most = static_cast<double>(std::max<std::int64_t>(std::ranges::max(summary.histogram), 1));
  std::string line;
  for (const std::int64_t count : summary.histogram)
    line += kBars[static_cast<int>(std::ceil(8 * (static_cast<double>(count) / most)))];
  return line;
}

void print_table(const OpenFile& file, const ChosenArrays& chosen, const Summaries& summaries) {
  std::vector<detail::Row> rows = {{{"name", "dtype", "shape", "bytes"}}};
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
    if (detail::is_foreign(entry)) rows.back().remark = "cannot be loaded";
    if (summaries.empty() || detail::is_foreign(entry)) continue;
    const Summary summary = summaries[i].value_or(Summary{});
    const detail::Statistics& statistics = summary.statistics;
    for (const double figure : {statistics.lowest, statistics.highest, statistics.mean, statistics.deviation})
      rows.back().cells.push_back(fmt::format("{:.4g}", figure));
    rows.back().cells.push_back(fmt::format("{:.0f}", statistics.non_finite));
    rows.back().remark = sparkline(summary);
  }
  const detail::Totals totals = totals_of(file, chosen.indices);
  std::cout << detail::align(std::move(rows), 3)
            << fmt::format("{}, {}, {} ({})\n", detail::counted(chosen.indices.size(), "array"),
                           detail::counted(totals.values, "value"), totals.size_text, to_string(file.format));
  for (const auto& [key, value] : file.metadata)
    std::cout << detail::printable(fmt::format("metadata {}: {}", key, value)) << '\n';
  for (const std::string& name : file.other_members)
    std::cout << "not an array: " << detail::printable(name) << '\n';
}

Json to_json(const OpenFile& file, const ChosenArrays& chosen, const Summaries& summaries) {
  Json arrays = Json::array();
  for (std::size_t i = 0; i < chosen.indices.size(); ++i) {
    Json& array = arrays.emplace_back(json_layout(file.entries[chosen.indices[i]]));
    array["name"] = json_text(chosen.names[i]);
    if (detail::is_foreign(file.entries[chosen.indices[i]])) array["foreign"] = true;
    const std::optional<Summary> summary = summaries.empty() ? std::nullopt : summaries[i];
    if (!summary) continue;
    const detail::Statistics& statistics = summary->statistics;
    array["stats"] = {{"min", json_number(statistics.lowest)},
                      {"max", json_number(statistics.highest)},
                      {"mean", json_number(statistics.mean)},
                      {"std", json_number(statistics.deviation)},
                      {"non_finite", static_cast<std::int64_t>(statistics.non_finite)},
                      {"histogram", summary->histogram}};
  }
  const detail::Totals totals = totals_of(file, chosen.indices);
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
  const NDArray array = detail::load_entries(file, {&index, 1}, cpu())[0];
  if (!as_json) {
    std::cout << detail::printable(name) << (array.defined() ? " =" : " = ") << array << '\n';
    return;
  }
  Json json = json_layout(file.entries[index]);
  json["name"] = json_text(file.label(index));
  json["values"] = json_values(array);
  print_json(json);
}

}  // namespace

void inspect(const InspectRequest& request, const FileLimits& limits) {
  const OpenFile file(request.file, limits);
  if (request.values) return print_values(file, *request.values, request.json);
  const ChosenArrays chosen = choose(file, request.naming);
  detail::refuse_idle_steps(chosen.idle_steps);
  Summaries summaries;
  if (request.stats) summaries = summarize(file, chosen.indices, ProgressBar("inspecting").callback());
  request.json ? print_json(to_json(file, chosen, summaries)) : print_table(file, chosen, summaries);
}

}  // namespace ndrt::cli
