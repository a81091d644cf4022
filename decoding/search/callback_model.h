#pragma once

#include <unordered_map>

#include "decoding/search/job.h"

namespace ndrt::detail::beam {

/// A user's WordScorer, as a Model of Scorer. It reads a hypothesis's words from the tree of labels, and its state
/// is a hash of them, so it keeps nothing but a bounded cache.
class CallbackModel {
 public:
  CallbackModel(const Job& job, const std::vector<Node>& nodes) : job_(job), nodes_(nodes) {}

  /// The hypothesis that the next questions are about.
  void look_at(std::int32_t node) { node_ = node; }

  ModelAnswer score_word(const Text& text, std::int32_t word, int last_label);
  float score_end(const Text& text) { return score_word(text, kNoWord, -1).log10_probability; }

 private:
  /// At least the last `order` words, if there are as many.
  std::vector<std::string> last_words(int last_label) const;

  const Job& job_;
  const std::vector<Node>& nodes_;
  std::int32_t node_ = 0;
  std::unordered_map<std::uint64_t, ModelAnswer> answers_;
};

}  // namespace ndrt::detail::beam
