#pragma once

// A language model as the search sees it, on either device. Usable from a .cu file.

#include <ndrt/runtime/context.h>
#include <ndrt/runtime/detail/bits.h>

#include <cstdint>

namespace ndrt {
class LanguageModel;
}  // namespace ndrt

namespace ndrt::detail {

/// What the model remembers of a history: its longest ending that can still change a score. Histories with equal
/// states give all later words equal scores.
using NgramState = std::uint64_t;

struct NgramScore {
  float log10_probability;
  NgramState next;
};

/// Pointers to the model's tables, on one device. A kernel takes it by value.
struct NgramView {
  /// `word` is below `LanguageModel::num_words`.
  NDRT_INLINE NgramScore score(NgramState state, std::int32_t word) const;

  NgramState no_history;
  NgramState sentence_start;  ///< After `<s>`.
  std::int32_t unknown_word;
  std::int32_t end_word;  ///< `</s>`.
};

/// The first call for a GPU copies the tables there, and waits for the copy. The view is valid for as long as the
/// model lives, on any stream.
NgramView ngram_view(const LanguageModel& model, Context context);

}  // namespace ndrt::detail
