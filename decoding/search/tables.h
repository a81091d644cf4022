#pragma once

// The flat tables through which both devices spell words: the tokens, the lexicon and the hotwords.

#include <ndrt/runtime/detail/bits.h>

#include <cstdint>

namespace ndrt::detail::beam {

/// A polynomial hash of a word's bytes, which a whole token extends in one step. That of no bytes is 0.
using Spelling = std::uint64_t;
inline constexpr std::uint64_t kSpellingBase = 0x9e3779b97f4a7c15;

NDRT_INLINE Spelling spell(Spelling before, char byte) {
  return (before + static_cast<unsigned char>(byte) + 1) * kSpellingBase;
}

// In place of a word's index in the model.
inline constexpr std::int32_t kNoWord = -1;    ///< It only begins words.
inline constexpr std::int32_t kNoPrefix = -2;  ///< No word begins with it.
/// Set in the index of a word that the model has, but that counts as unknown.
inline constexpr std::int32_t kUnlisted = 1 << 30;

struct alignas(16) Token {
  std::uint64_t scale;  ///< A word's spelling becomes `spelling * scale + own`.
  Spelling own;
  std::int32_t first_byte;
  std::int32_t bytes;
  std::int32_t word;  ///< For a model of tokens: its index there, or kNoWord if the model skips it.
  std::int16_t letters;
  bool starts_word;  ///< A separator starts a word, and has no letters.
  bool ends_word;
};

struct alignas(16) LexiconEntry {
  Spelling spelling;
  std::int32_t word;
  float best_unigram;  ///< Among the known words that begin so, or kNoUnigram.
};
inline constexpr float kNoUnigram = -1e30F;

/// Every beginning of every word, in a hash table with linear probing.
struct Lexicon {
  /// Its entry, or the empty one where it would go.
  NDRT_INLINE std::uint64_t place_of(Spelling spelling) const {
    std::uint64_t place = ((spelling ^ (spelling >> 29)) * kSpellingBase >> 32) & mask;
    while (entries[place].spelling != spelling && entries[place].spelling != 0) place = (place + 1) & mask;
    return place;
  }

  const LexiconEntry* entries = nullptr;
  std::uint64_t mask = 0;
};

/// Aho and Corasick's automaton over the bytes of the text, as a table. It starts with each byte's column. A state
/// is the offset of its row, which has the two fields below and then the next state for each column.
struct HotwordAutomaton {
  enum Field { kMatches, kProgress, kFirstColumn };
  static constexpr std::int32_t kRoot = 256;

  NDRT_INLINE std::int32_t next(std::int32_t state, char byte) const {
    return table[state + table[static_cast<unsigned char>(byte)]];
  }
  /// How many hotwords end here.
  NDRT_INLINE std::int32_t matches(std::int32_t state) const { return table[state + kMatches]; }
  /// The largest share of an unfinished hotword that has been spelt.
  NDRT_INLINE float progress(std::int32_t state) const { return bit_cast<float>(table[state + kProgress]); }

  const std::int32_t* table = nullptr;
};

}  // namespace ndrt::detail::beam
