#include "decoding/language_model/table_builder.h"

#include <cmath>
#include <numeric>

#include "params/internal/files/open_file.h"

namespace ndrt::detail {
namespace {

/// Until an entry is linked, its `next` is this bit and its own context, or 0 for one of the longest.
constexpr NgramState kUnlinked = 1U << 31;
/// The probability of an implied n-gram until it is linked.
constexpr float kImplied = NAN;

constexpr std::uint64_t inverse_of(std::uint64_t odd) {
  std::uint64_t inverse = odd;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  return inverse;
}

/// Undoes NgramKey::of.
std::pair<NgramState, std::int32_t> parts_of(std::uint64_t key) {
  constexpr std::uint64_t kFirst = inverse_of(NgramKey::kFirstFactor);
  constexpr std::uint64_t kSecond = inverse_of(NgramKey::kSecondFactor);
  const std::uint64_t mixed = ~key * kSecond;
  const std::uint64_t both = (mixed ^ mixed >> 32) * kFirst;
  return {static_cast<NgramState>(both >> 32), static_cast<std::int32_t>(both)};
}

void prefetch_place(const NgramTable& table, std::uint64_t key) {
  __builtin_prefetch(table.home(key));
  __builtin_prefetch(table.home(key) + NgramTable::kAtOnce - 1);
}

[[noreturn]] void refuse_size() { throw Refusal(fmt::format("a model may have at most {} n-grams", kMaxNgrams)); }

}  // namespace

TableBuilder::TableBuilder(std::span<const std::int64_t> expected) : lengths_(expected.size() + 1) {
  constexpr std::int64_t kMarks = 3;  // The file may lack them.
  const std::int64_t words = expected[0] + kMarks;
  const std::int64_t longer = std::reduce(expected.begin() + 1, expected.end());
  const std::int64_t contexts = 1 + words + longer - (expected.size() > 1 ? expected.back() : 0);
  tables_.order = static_cast<int>(expected.size());
  tables_.vocabulary.reserve(words);
  tables_.unigrams.reserve(words);
  tables_.backoffs.reserve(contexts);
  is_extended_.reserve(contexts);
  make_room(longer);
  add_context(0);
}

void TableBuilder::make_room(std::int64_t ngrams) {
  const Rows<NgramSlot> old =
      std::exchange(tables_.slots, Rows<NgramSlot>(ngrams * 7 / 5 + 1 + NgramTable::kReach));
  std::ranges::fill(tables_.slots, NgramSlot{NgramKey::kEmpty, {}});
  capacity_ = ngrams;
  size_ = 0;
  for (const NgramSlot& entry : old) {
    if (entry.key != NgramKey::kEmpty) insert(entry);
  }
}

void TableBuilder::insert(NgramSlot entry) {
  if (size_ == kMaxNgrams) refuse_size();
  if (size_ == capacity_) make_room(std::min(size_ + size_ / 4 + 16, kMaxNgrams));
  ++size_;
  const NgramTable table = tables_.table();
  for (NgramSlot* slot = &slot_of(entry.key); entry.key != NgramKey::kEmpty; ++slot) {
    // By chance, this happens to fewer than one in 10^20 of the largest models.
    if (slot - table.home(entry.key) >= NgramTable::kReach)
      throw Refusal("too many of the n-grams have nearly the same hash");
    std::swap(entry, *slot);
  }
}

NgramSlot& TableBuilder::slot_of(std::uint64_t key) const {
  return tables_.slots[tables_.table().place(key) - tables_.slots.begin()];
}

NgramState TableBuilder::add_context(float backoff) {
  if (tables_.backoffs.size() == kUnlinked) refuse_size();
  tables_.backoffs.push_back({backoff, 0});
  is_extended_.push_back(false);
  return static_cast<NgramState>(tables_.backoffs.size() - 1);
}

NgramState TableBuilder::context_of(std::uint64_t key, int length) {
  if (const NgramSlot& slot = slot_of(key); slot.key == key) return slot.score.next & ~kUnlinked;
  const NgramState context = add_context(0);
  insert({key, {kImplied, kUnlinked | context}});
  lengths_[length].implied.push_back(key);
  is_extended_[parts_of(key).first] = true;
  return context;
}

bool TableBuilder::add_word(std::string_view word, Weights weights) {
  if (tables_.order == 1) weights.backoff = 0;
  if (!tables_.vocabulary.add(word)) {
    const std::int32_t index = tables_.vocabulary.find(word);
    return weights == Weights{tables_.unigrams[index].log10_probability, tables_.backoffs[index + 1].log10_weight};
  }
  tables_.unigrams.push_back({weights.probability, add_context(weights.backoff)});
  return true;
}

std::size_t TableBuilder::add_ngrams(int length, std::span<const std::int32_t> words,
                                     std::span<const Weights> weights) {
  const std::size_t count = weights.size();
  const bool is_longest = length == tables_.order;
  Length& range = lengths_[length];
  if (range.end == 0) range.first = is_longest ? 0 : static_cast<NgramState>(tables_.backoffs.size());

  std::array<NgramState, kBatch> contexts{};
  std::array<std::uint64_t, kBatch> keys{};
  for (int known = 1; known < length; ++known) {
    for (std::size_t i = 0; i < count; ++i) {
      contexts[i] = known == 1 ? words[i * length] + 1 : context_of(keys[i], known);
      keys[i] = NgramKey::of(contexts[i], words[i * length + known]);
      prefetch_place(tables_.table(), keys[i]);
    }
  }
  for (std::size_t i = 0; i < count; ++i) is_extended_[contexts[i]] = true;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [probability, backoff] = weights[i];
    if (const NgramSlot& twin = slot_of(keys[i]); twin.key != keys[i]) {
      insert({keys[i], {probability, kUnlinked | (is_longest ? 0 : add_context(backoff))}});
    } else if (twin.score.log10_probability != probability ||
               (!is_longest && tables_.backoffs[twin.score.next & ~kUnlinked].log10_weight != backoff)) {
      return i;
    }
  }
  range.end = is_longest ? 1 : static_cast<NgramState>(tables_.backoffs.size());
  return count;
}

bool TableBuilder::is_state(NgramState context) const {
  return is_extended_[context] || tables_.backoffs[context].log10_weight != 0;
}

// Gives entries of one length their next states. All shorter ones have theirs, so `view` can score with those.
void TableBuilder::link(std::span<NgramSlot* const> entries, const NgramView& view) const {
  for (const NgramSlot* entry : entries) {
    __builtin_prefetch(&view.backoffs[parts_of(entry->key).first]);
    __builtin_prefetch(&view.backoffs[entry->score.next & ~kUnlinked]);
  }
  for (const NgramSlot* entry : entries) {
    const auto [context, word] = parts_of(entry->key);
    const NgramState shorter = view.backoffs[context].shorter;
    prefetch_place(view.ngrams, NgramKey::of(shorter, word));
    __builtin_prefetch(&view.backoffs[shorter]);
    __builtin_prefetch(&view.unigrams[word]);
  }
  for (NgramSlot* entry : entries) {
    const auto [context, word] = parts_of(entry->key);
    const NgramBackoff backoff = view.backoffs[context];
    const NgramScore lower = view.score(backoff.shorter, word);
    NgramScore& score = entry->score;
    if (std::isnan(score.log10_probability))
      score.log10_probability = backoff.log10_weight + lower.log10_probability;
    const NgramState own = score.next & ~kUnlinked;
    if (own != 0) tables_.backoffs[own].shorter = lower.next;
    score.next = is_state(own) ? own : lower.next;
  }
}

void TableBuilder::link_all(int length, const NgramView& view) const {
  const auto& [first, end, implied] = lengths_[length];
  std::array<NgramSlot*, kBatch> batch{};
  for (const std::uint64_t key : implied) {
    batch[0] = &slot_of(key);
    link({batch.data(), 1}, view);
  }
  if (first == end) return;
  // The implied n-grams in the range are shorter, and so are linked already.
  std::size_t count = 0;
  for (NgramSlot& slot : tables_.slots) {
    batch[count] = &slot;
    count += slot.score.next - (kUnlinked | first) < end - first;
    if (count == kBatch) link({batch.data(), std::exchange(count, 0)}, view);
  }
  link({batch.data(), count}, view);
}

NgramTables TableBuilder::finish() {
  for (NgramScore& unigram : tables_.unigrams) {
    if (!is_state(unigram.next)) unigram.next = 0;
  }
  const NgramView view = tables_.view();
  for (int length = 2; length <= tables_.order; ++length) link_all(length, view);
  return std::move(tables_);
}

}  // namespace ndrt::detail
