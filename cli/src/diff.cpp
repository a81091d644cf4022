#include <algorithm>
#include <limits>

#include "cli/src/commands.h"
#include "cli/src/output.h"
#include "cli/src/progress_bar.h"
#include "params/internal/files/loading.h"
#include "params/internal/narrowing.h"

namespace ndrt::detail::cli {
namespace {

enum class Kind { equal, close, values, shape, only_in_a, only_in_b };

/// In the order of Kind.
constexpr const char* kKeys[] = {"equal", "close", "values", "shape", "only_in_a", "only_in_b"};
constexpr const char* kPhrases[] = {"equal",         "within tolerance", "values differ",
                                    "shapes differ", "only in A",        "only in B"};

struct Difference {
  std::string name;
  Kind kind = Kind::equal;
  const FileEntry* a = nullptr;
  const FileEntry* b = nullptr;
  double largest = 0;  ///< Infinite if an element is NaN in just one file.
  std::int64_t disagreeing = 0;

  bool agrees() const { return kind == Kind::equal || kind == Kind::close; }
  bool has_values_compared() const { return agrees() || kind == Kind::values; }
};

template <class A, class B>
void compare_slabs(std::span<A> first, std::span<B> second, const DiffRequest& request, Difference& difference) {
  using Real = ExactReal<A, B>;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const auto x = static_cast<Real>(first[i]);
    const auto y = static_cast<Real>(second[i]);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    const bool finite = std::isfinite(x) && std::isfinite(y);
    const Real gap = finite ? std::abs(x - y) : std::numeric_limits<Real>::infinity();
    difference.largest = std::max(difference.largest, static_cast<double>(gap));
    difference.disagreeing += !finite || gap > request.atol + request.rtol * std::abs(y);
  }
}

/// The names of `a` in order, then those that only `b` has. Only the shapes are compared.
std::vector<Difference> pair_up(const OpenFile& a, const OpenFile& b, const Naming& naming) {
  const auto [first, second] = choose_in_both(a, b, naming);
  std::vector<Difference> differences;
  std::map<std::string_view, std::size_t> places;
  for (const std::string& name : first.names) {
    const std::size_t place = differences.size();
    places[name] = place;
    differences.push_back({name, Kind::only_in_a, &a.entries[first.indices[place]]});
  }
  for (std::size_t i = 0; i < second.names.size(); ++i) {
    const FileEntry& entry = b.entries[second.indices[i]];
    const auto place = places.find(second.names[i]);
    if (place == places.end()) {
      differences.push_back({second.names[i], Kind::only_in_b, nullptr, &entry});
      continue;
    }
    Difference& difference = differences[place->second];
    difference.b = &entry;
    difference.kind =
        difference.a->defined == entry.defined && difference.a->shape == entry.shape ? Kind::equal : Kind::shape;
  }
  return differences;
}

void compare_values(const OpenFile& a, const OpenFile& b, const DiffRequest& request,
                    std::vector<Difference>& differences) {
  ProgressBar progress("comparing");
  std::vector<Difference*> pairs;
  std::vector<std::size_t> in_a;
  std::vector<std::size_t> in_b;
  for (Difference& difference : differences) {
    if (difference.kind != Kind::equal || !difference.a->defined) continue;
    pairs.push_back(&difference);
    in_a.push_back(difference.a - a.entries.data());
    in_b.push_back(difference.b - b.entries.data());
    progress.expect(*difference.a);
  }
  const EntryBuffer first(a, in_a);
  const EntryBuffer second(b, in_b);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    Difference& difference = *pairs[i];
    visit_side_by_side(first.load(in_a[i]), second.load(in_b[i]), [&](auto of_a, auto of_b) {
      compare_slabs(of_a, of_b, request, difference);
      progress.advance(std::ssize(of_a));
    });
    if (difference.largest > 0) difference.kind = difference.disagreeing > 0 ? Kind::values : Kind::close;
  }
}

std::string layout_text(const FileEntry* entry) {
  if (entry == nullptr) return "-";
  return entry->defined ? fmt::format("{} {}", dtype_text(*entry), entry->shape) : "None";
}

void print_table(const std::vector<Difference>& differences, bool all) {
  std::vector<Row> rows = {{{"name", "result", "A", "B", "largest difference", "beyond tolerance"}}};
  std::size_t counts[std::size(kPhrases)] = {};
  for (const Difference& difference : differences) {
    const auto kind = static_cast<int>(difference.kind);
    ++counts[kind];
    if (!all && difference.kind == Kind::equal && difference.a->dtype == difference.b->dtype) continue;
    rows.push_back({{difference.name, kPhrases[kind], layout_text(difference.a), layout_text(difference.b)}});
    if (!difference.has_values_compared()) continue;
    rows.back().cells.push_back(fmt::format("{:.4g}", difference.largest));
    rows.back().cells.push_back(fmt::to_string(difference.disagreeing));
  }
  if (rows.size() > 1) std::cout << align(std::move(rows), 4);
  std::vector<std::string> totals;
  for (std::size_t kind = 0; kind < std::size(counts); ++kind) {
    if (counts[kind] > 0) totals.push_back(fmt::format("{}: {}", kPhrases[kind], counts[kind]));
  }
  std::cout << fmt::format("{} ({})\n", counted(differences.size(), "array"), fmt::join(totals, ", "));
}

Json to_json(const Difference& difference) {
  Json json = {{"name", json_text(difference.name)},
               {"result", kKeys[static_cast<int>(difference.kind)]},
               {"a", difference.a == nullptr ? Json() : json_layout(*difference.a)},
               {"b", difference.b == nullptr ? Json() : json_layout(*difference.b)}};
  if (difference.has_values_compared()) {
    json["largest_difference"] = json_number(difference.largest);
    json["beyond_tolerance"] = difference.disagreeing;
  }
  return json;
}

}  // namespace

bool diff(const DiffRequest& request, const FileLimits& limits) {
  const OpenFile a(request.a, limits);
  const OpenFile b(request.b, limits);
  for (const double bound : {request.atol, request.rtol}) {
    if (!std::isfinite(bound) || bound < 0)
      fail(ErrorKind::value, "expected a tolerance of 0 or more, got {}", bound);
  }
  std::vector<Difference> differences = pair_up(a, b, request.naming);
  compare_values(a, b, request, differences);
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

}  // namespace ndrt::detail::cli
