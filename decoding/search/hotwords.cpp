#include "decoding/search/hotwords.h"

#include <algorithm>
#include <utility>

#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

using Automaton = HotwordAutomaton;
constexpr std::size_t kMostEntries = std::size_t{1} << 28;

/// Each hotword as it is to be found in a text that has a space before and after every word. Chinese
/// and Japanese need none, even if the vocabulary has a separator.
std::vector<std::string> patterns_of(const std::vector<std::string>& hotwords, const Vocabulary& vocabulary) {
  const std::string_view gap = vocabulary.has_boundaries ? " " : "";
  std::vector<std::string> patterns;
  const std::string* unspelt = nullptr;
  for (const std::string& hotword : hotwords) {
    const std::vector<std::string_view> words = split_words(hotword);
    if (!std::ranges::all_of(words, [&](std::string_view word) { return vocabulary.has_letters_of(word); })) {
      unspelt = &hotword;
    } else if (!words.empty()) {
      patterns.push_back(fmt::format("{}{}{}", starts_unspaced(words.front()) ? "" : gap, fmt::join(words, gap),
                                     ends_unspaced(words.back()) ? "" : gap));
    }
  }
  if (patterns.empty() && unspelt != nullptr) {
    fail(ErrorKind::value,
         "BeamSearch: the tokens, such as {}, can spell none of the hotwords, such as {:?}. They must be in the "
         "same script and case",
         vocabulary.examples(), *unspelt);
  }
  return patterns;
}

void raise_progress(std::vector<std::int32_t>& table, std::int32_t state, float progress) {
  table[state + Automaton::kProgress] =
      bit_cast<std::int32_t>(std::max(Automaton{table.data()}.progress(state), progress));
}

/// Makes an automaton of a trie, in which a missing edge is 0. A state falls back on its longest proper ending that
/// is a state too, and breadth-first order completes that one before it.
void add_fallbacks(std::vector<std::int32_t>& table, std::int32_t row) {
  std::vector<std::pair<std::int32_t, std::int32_t>> queue = {{Automaton::kRoot, Automaton::kRoot}};
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const auto [state, fallback] = queue[i];
    table[state + Automaton::kMatches] += table[fallback + Automaton::kMatches];
    raise_progress(table, state, Automaton{table.data()}.progress(fallback));
    for (std::int32_t column = Automaton::kFirstColumn; column < row; ++column) {
      const std::int32_t otherwise = i == 0 ? Automaton::kRoot : table[fallback + column];
      std::int32_t& next = table[state + column];
      if (next != 0) queue.emplace_back(next, otherwise);
      if (next == 0) next = otherwise;
    }
  }
}

}  // namespace

std::vector<std::int32_t> build_hotwords(const std::vector<std::string>& hotwords, const Vocabulary& vocabulary) {
  const std::vector<std::string> patterns = patterns_of(hotwords, vocabulary);
  if (patterns.empty()) return {};
  // The first column is for the bytes that no hotword has.
  std::vector<std::int32_t> table(Automaton::kRoot, Automaton::kFirstColumn);
  std::int32_t row = Automaton::kFirstColumn + 1;
  std::size_t bytes = 0;
  for (const std::string& pattern : patterns) {
    bytes += pattern.size();
    for (const unsigned char byte : pattern) {
      if (table[byte] == Automaton::kFirstColumn) table[byte] = row++;
    }
  }
  if (bytes * row > kMostEntries)
    fail(ErrorKind::value, "BeamSearch: the hotwords have {} bytes, and at most {} fit", bytes, kMostEntries / row);
  table.resize(Automaton::kRoot + (bytes + 1) * row);

  std::int32_t end = Automaton::kRoot + row;
  for (const std::string& pattern : patterns) {
    const std::size_t first_gap = pattern.starts_with(' ') ? 1 : 0;
    const auto letters = static_cast<float>(pattern.size() - first_gap - (pattern.ends_with(' ') ? 1 : 0));
    std::int32_t state = Automaton::kRoot;
    for (std::size_t spelt = 1; spelt <= pattern.size(); ++spelt) {
      std::int32_t& next = table[state + table[static_cast<unsigned char>(pattern[spelt - 1])]];
      if (next == 0) next = std::exchange(end, end + row);
      state = next;
      if (spelt < pattern.size()) raise_progress(table, state, static_cast<float>(spelt - first_gap) / letters);
    }
    table[state + Automaton::kMatches] = 1;
  }
  table.resize(end);
  add_fallbacks(table, row);
  return table;
}

}  // namespace ndrt::detail::beam
