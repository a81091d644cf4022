// "Did you mean": a name is suggested only if a slip of the hand could have turned it into the one that was given.

#include <algorithm>
#include <cctype>
#include <numeric>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// How many letters must be added, dropped, replaced, or exchanged with a neighbour. Case does not count.
std::size_t count_slips(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  // With one of three letters replaced, it is another word: "tan" and "nan".
  const std::size_t replacing = a.size() <= 3 ? 2 : 1;
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  std::vector<std::size_t> second_last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    second_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j - 1] + (same(i, j) ? 0 : replacing), last[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], second_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates) {
  std::string_view closest;
  std::size_t least = (name.size() < 3 ? 0 : std::max<std::size_t>(1, name.size() / 5)) + 1;
  for (const std::string_view candidate : candidates) {
    if (std::max(name.size(), candidate.size()) - std::min(name.size(), candidate.size()) >= least) continue;
    if (const std::size_t slips = count_slips(name, candidate); slips < least) {
      least = slips;
      closest = candidate;
    }
  }
  return closest.empty() ? "" : fmt::format("; did you mean '{}'?", closest);
}

}  // namespace ndrt::detail
