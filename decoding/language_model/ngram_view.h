#pragma once

// A language model as the search sees it, on either device. Usable from a .cu file.
//
// Each n-gram that can be a history is a context, with a number: 0 is the empty one, and word w alone is w + 1. An
// n-gram of two words or more is found by the context of its first words, and its last word. Saved files hold these
// tables as they are, so a change here needs a new version of their format.

#include <ndrt/runtime/context.h>
#include <ndrt/runtime/detail/bits.h>

#include <cstdint>

namespace ndrt {
class LanguageModel;
}  // namespace ndrt

namespace ndrt::detail {

/// What the model remembers of a history: its longest ending that can still change a score. Histories with equal
/// states give all later words equal scores.
using NgramState = std::uint32_t;

struct NgramScore {
  float log10_probability;
  NgramState next;
};

struct NgramBackoff {
  float log10_weight;
  NgramState shorter;  ///< The state of the context less its oldest word.
};

/// A context and a word, scrambled without loss: equal keys mean equal n-grams.
struct NgramKey {
  static constexpr std::uint64_t kFirstFactor = 0x9E3779B97F4A7C15;
  static constexpr std::uint64_t kSecondFactor = 0xD6E8FEB86659FD93;
  /// That of word 0 in the empty context, which is among the unigrams.
  static constexpr std::uint64_t kEmpty = ~std::uint64_t{0};

  NDRT_INLINE static std::uint64_t of(NgramState context, std::int32_t word) {
    const std::uint64_t mixed = (std::uint64_t{context} << 32 | static_cast<std::uint32_t>(word)) * kFirstFactor;
    return ~((mixed ^ mixed >> 32) * kSecondFactor);
  }
};

struct alignas(16) NgramSlot {
  std::uint64_t key;
  NgramScore score;
};

/// A hash table whose keys ascend, with empty slots between them. So a search for a key that is absent, as most
/// are, ends as soon as one for a key that is present.
struct NgramTable {
  /// A key lies fewer slots than this after its home, and this many follow the last home.
  static constexpr int kReach = 128;
  /// How many slots a search reads at a time, so that their loads overlap.
  static constexpr int kAtOnce = 4;

  NDRT_INLINE const NgramSlot* home(std::uint64_t key) const { return slots + ((key >> 32) * num_homes >> 32); }

  /// The slot that has `key`, or else the one where it belongs.
  NDRT_INLINE const NgramSlot* place(std::uint64_t key) const {
    const NgramSlot* slot = home(key);
    for (int passed = 0; passed < kReach; passed += kAtOnce) {
      int before = 0;
      for (int i = 0; i < kAtOnce; ++i) before += slot[i].key < key;
      slot += before;
      if (before < kAtOnce) break;
    }
    return slot;
  }

  const NgramSlot* slots;
  std::uint32_t num_homes;
};

/// Pointers to the model's tables, on one device. A kernel takes it by value.
struct NgramView {
  /// `word` is below `LanguageModel::num_words`. The result is finite.
  NDRT_INLINE NgramScore score(NgramState state, std::int32_t word) const {
    const NgramScore alone = unigrams[word];
    float weight = 0;
    // The count ends the loop even if a saved file's contexts form a cycle.
    for (int length = order; length > 1 && state != 0; --length) {
      const NgramBackoff backoff = backoffs[state];
      const std::uint64_t key = NgramKey::of(state, word);
      const NgramSlot found = *ngrams.place(key);
      if (found.key == key) return {weight + found.score.log10_probability, found.score.next};
      weight += backoff.log10_weight;
      state = backoff.shorter;
    }
    return {weight + alone.log10_probability, alone.next};
  }

  NgramState no_history;
  NgramState sentence_start;  ///< After `<s>`.
  std::int32_t unknown_word;
  std::int32_t end_word;  ///< `</s>`.

  int order;
  const NgramScore* unigrams;    ///< By word.
  const NgramBackoff* backoffs;  ///< By context.
  NgramTable ngrams;
};

/// The first call for a GPU copies the tables there, and waits for the copy. Call it for each stream that reads
/// them, while that is the current one: its queued work may then outlast the model.
NgramView ngram_view(const LanguageModel& model, Context context);

}  // namespace ndrt::detail
