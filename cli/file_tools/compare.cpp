#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "cli/file_tools/tools.h"
#include "params/internal/files/loading.h"
#include "params/internal/narrowing.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

using Kind = Difference::Kind;

template <class A, class B>
void compare_slabs(std::span<A> first, std::span<B> second, const Tolerance& tolerance, Difference& difference) {
  using Real = ExactReal<A, B>;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const auto x = static_cast<Real>(first[i]);
    const auto y = static_cast<Real>(second[i]);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    const bool finite = std::isfinite(x) && std::isfinite(y);
    const Real gap = finite ? std::abs(x - y) : std::numeric_limits<Real>::infinity();
    difference.largest = std::max(difference.largest, static_cast<double>(gap));
    difference.disagreeing += !finite || gap > tolerance.absolute + tolerance.relative * std::abs(y);
  }
}

void compare_values(const NDArray& a, const NDArray& b, const Tolerance& tolerance, Difference& difference,
                    Meter& meter) {
  visit_side_by_side(a, b, [&](auto first, auto second) {
    compare_slabs(first, second, tolerance, difference);
    meter.advance(std::ssize(first));
  });
  if (difference.largest > 0) difference.kind = difference.disagreeing > 0 ? Kind::values : Kind::close;
}

/// The names of `a` in order, then those that only `b` has. All but the values is compared.
std::vector<Difference> pair_up(const OpenFile& a, const OpenFile& b, const Naming& naming) {
  ChosenArrays first = choose(a, naming);
  ChosenArrays second = choose(b, naming);
  std::erase_if(first.idle_steps,
                [&](const std::string& step) { return std::ranges::count(second.idle_steps, step) == 0; });
  refuse_idle_steps(first.idle_steps);
  add_counterparts(first, a, naming, second.names);
  add_counterparts(second, b, naming, first.names);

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

}  // namespace

std::vector<Difference> compare(const OpenFile& a, const OpenFile& b, const Naming& naming,
                                const Tolerance& tolerance, const Progress& progress) {
  for (const double bound : {tolerance.absolute, tolerance.relative}) {
    if (!std::isfinite(bound) || bound < 0)
      fail(ErrorKind::value, "expected a tolerance of 0 or more, got {}", bound);
  }
  std::vector<Difference> differences = pair_up(a, b, naming);
  Meter meter(progress);
  std::vector<Difference*> pairs;
  std::vector<std::size_t> in_a;
  std::vector<std::size_t> in_b;
  for (Difference& difference : differences) {
    if (difference.kind != Kind::equal || !difference.a->defined) continue;
    pairs.push_back(&difference);
    in_a.push_back(difference.a - a.entries.data());
    in_b.push_back(difference.b - b.entries.data());
    meter.expect(*difference.a);
  }
  const EntryBuffer first(a, in_a);
  const EntryBuffer second(b, in_b);
  for (std::size_t i = 0; i < pairs.size(); ++i)
    compare_values(first.load(in_a[i]), second.load(in_b[i]), tolerance, *pairs[i], meter);
  return differences;
}

}  // namespace ndrt::detail
