#pragma once

// A model on the host, and the files that it comes from.

#include "decoding/language_model/ngram_view.h"
#include "decoding/language_model/vocabulary.h"
#include "params/internal/files/file_io.h"

namespace ndrt::detail {

inline constexpr int kMaxOrder = 255;
/// The number of a context has 31 bits, and that of a slot 32.
inline constexpr std::int64_t kMaxNgrams = 2'000'000'000;

/// ngram_view.h describes the tables. The vocabulary has `<unk>`, `<s>` and `</s>`.
struct NgramTables {
  NgramTable table() const {
    return {slots.begin(), static_cast<std::uint32_t>(slots.size() - NgramTable::kReach)};
  }

  NgramView view() const {
    return {.no_history = 0,
            .sentence_start = unigrams[vocabulary.find(kStartMark)].next,
            .unknown_word = vocabulary.find(kUnknownWord),
            .end_word = vocabulary.find(kEndMark),
            .order = order,
            .unigrams = unigrams.begin(),
            .backoffs = backoffs.begin(),
            .ngrams = table()};
  }

  int order = 0;
  Vocabulary vocabulary;
  Rows<NgramScore> unigrams;
  Rows<NgramBackoff> backoffs;
  Rows<NgramSlot> slots;
};

/// From either kind of file, which its content decides.
NgramTables read_tables(InputFile input);
NgramTables read_arpa(InputFile& input);
void save_tables(const std::filesystem::path& path, const NgramTables& tables);
void save_tables(std::ostream& stream, const NgramTables& tables);

}  // namespace ndrt::detail
