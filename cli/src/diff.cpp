#include <fmt/format.h>
#include <ndrt/fmt.h>

#include <algorithm>
#include <iostream>

#include "cli/src/commands.h"
#include "cli/src/output.h"
#include "cli/src/progress_bar.h"
#include "params/internal/text.h"

namespace ndrt::cli {
namespace {

using detail::Difference;
using Kind = Difference::Kind;

/// In the order of Kind.
constexpr const char* kKeys[] = {"equal", "close", "values", "shape", "only_in_a", "only_in_b"};
constexpr const char* kPhrases[] = {"equal",         "within tolerance", "values differ",
                                    "shapes differ", "only in A",        "only in B"};

bool has_values_compared(const Difference& difference) {
  return difference.agrees() || difference.kind == Kind::values;
}

std::string layout_text(const FileEntry* entry) {
  if (entry == nullptr) return "-";
  return entry->defined ? fmt::format("{} {}", dtype_text(*entry), entry->shape) : "None";
}

void print_table(const std::vector<Difference>& differences, bool all) {
  std::vector<detail::Row> rows = {{{"name", "result", "A", "B", "largest difference", "beyond tolerance"}}};
  std::size_t counts[std::size(kPhrases)] = {};
  for (const Difference& difference : differences) {
    const auto kind = static_cast<int>(difference.kind);
    ++counts[kind];
    if (!all && difference.kind == Kind::equal && difference.a->dtype == difference.b->dtype) continue;
    rows.push_back({{difference.name, kPhrases[kind], layout_text(difference.a), layout_text(difference.b)}});
    if (!has_values_compared(difference)) continue;
    rows.back().cells.push_back(fmt::format("{:.4g}", difference.largest));
    rows.back().cells.push_back(fmt::to_string(difference.disagreeing));
  }
  if (rows.size() > 1) std::cout << detail::align(std::move(rows), 4);
  std::vector<std::string> totals;
  for (std::size_t kind = 0; kind < std::size(counts); ++kind) {
    if (counts[kind] > 0) totals.push_back(fmt::format("{}: {}", kPhrases[kind], counts[kind]));
  }
  std::cout << fmt::format("{} ({})\n", detail::counted(differences.size(), "array"), fmt::join(totals, ", "));
}

Json to_json(const Difference& difference) {
  Json json = {{"name", json_text(difference.name)},
               {"result", kKeys[static_cast<int>(difference.kind)]},
               {"a", difference.a == nullptr ? Json() : json_layout(*difference.a)},
               {"b", difference.b == nullptr ? Json() : json_layout(*difference.b)}};
  if (has_values_compared(difference)) {
    json["largest_difference"] = json_number(difference.largest);
    json["beyond_tolerance"] = difference.disagreeing;
  }
  return json;
}

}  // namespace

bool diff(const DiffRequest& request, const FileLimits& limits) {
  const detail::OpenFile a(request.a, limits);
  const detail::OpenFile b(request.b, limits);
  const std::vector<Difference> differences =
      compare(a, b, request.naming, request.tolerance, ProgressBar("comparing").callback());
  const bool agree = std::ranges::all_of(differences, &Difference::agrees);
  if (request.json) {
    Json arrays = Json::array();
    for (const Difference& difference : differences) arrays.push_back(to_json(difference));
    print_json({{"agree", agree}, {"arrays", std::move(arrays)}});
  } else {
    print_table(differences, request.all);
  }
  return agree;
}

}  // namespace ndrt::cli
