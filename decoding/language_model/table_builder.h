#pragma once

#include "decoding/language_model/tables.h"

namespace ndrt::detail {

/// Makes the tables from n-grams that come shortest first, and otherwise in any order. It throws a Refusal if they
/// do not fit. Nearly every step misses the cache, so it takes many n-grams through each step at once.
class TableBuilder {
 public:
  static constexpr std::size_t kBatch = 64;

  /// The base-10 logarithms of an n-gram.
  struct Weights {
    float probability = 0;
    float backoff = 0;

    bool operator==(const Weights&) const = default;
  };

  /// How many n-grams of each length to make room for. More may come.
  explicit TableBuilder(std::span<const std::int64_t> expected);

  const Vocabulary& vocabulary() const { return tables_.vocabulary; }

  // Of two entries for the same words, the first counts. They conflict if their weights differ.

  /// Returns false if it conflicts.
  bool add_word(std::string_view word, Weights weights);
  /// Up to kBatch n-grams of `length` words each. Returns how many come before the first that conflicts.
  std::size_t add_ngrams(int length, std::span<const std::int32_t> words, std::span<const Weights> weights);

  NgramTables finish();

 private:
  void make_room(std::int64_t ngrams);
  void insert(NgramSlot entry);
  NgramState add_context(float backoff);
  NgramState context_of(std::uint64_t key, int length);
  NgramSlot& slot_of(std::uint64_t key) const;
  bool is_state(NgramState context) const;
  void link(std::span<NgramSlot* const> entries, const NgramView& view) const;
  void link_all(int length, const NgramView& view) const;

  NgramTables tables_;
  std::int64_t size_ = 0;
  std::int64_t capacity_ = 0;
  std::vector<bool> is_extended_;  ///< By context: whether an n-gram starts with it.

  struct Length {
    // The range of the contexts that were made as n-grams of this length were added.
    NgramState first = 0;
    NgramState end = 0;
    /// The keys of n-grams that were not listed, though a longer one starts with them.
    std::vector<std::uint64_t> implied;
  };
  std::vector<Length> lengths_;
};

}  // namespace ndrt::detail
