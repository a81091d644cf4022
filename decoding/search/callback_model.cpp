#include "decoding/search/callback_model.h"

#include <algorithm>

#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

constexpr std::size_t kMostAnswers = 1 << 14;

}  // namespace

std::vector<std::string> CallbackModel::last_words(int last_label) const {
  std::vector<std::int32_t> backwards;
  if (last_label >= 0) backwards.push_back(last_label);
  std::int32_t node = node_;
  for (std::size_t wanted = 64;; wanted *= 2) {
    for (; node != 0 && backwards.size() < wanted; node = nodes_[node].parent)
      backwards.push_back(nodes_[node].label);
    const std::vector<std::int32_t> labels(backwards.rbegin(), backwards.rend());
    std::vector<std::string> words;
    if (node == 0 && job_.scorer.scores_end) words.emplace_back("<s>");
    if (node == 0) words.insert(words.end(), job_.previous_words.begin(), job_.previous_words.end());
    for (WordSpan& word : job_.decoder->vocabulary.words_of(labels)) words.push_back(std::move(word.text));
    // The first word may have been cut.
    if (node == 0 || std::ssize(words) > job_.decoder->callback.order) return words;
  }
}

ModelAnswer CallbackModel::score_word(const Text& text, std::int32_t /*word*/, int last_label) {
  const std::uint64_t question = (text.history ^ (text.history >> 31)) * 0xbf58476d1ce4e5b9 + text.spelling;
  if (const auto found = answers_.find(question); found != answers_.end()) return found->second;

  std::vector<std::string> words = last_words(last_label);
  if (text.letters == 0) words.emplace_back("</s>");
  const WordScorer& callback = job_.decoder->callback;
  const auto remembered = static_cast<std::size_t>(callback.order - 1);
  const std::span<const std::string> all(words);
  const WordScore score =
      callback.score(all.first(all.size() - 1).last(std::min(remembered, all.size() - 1)), words.back());
  if (!(score.log10_probability <= -kLeastLog10))
    fail(ErrorKind::value, "BeamSearch: the scorer gave {} for {:?}", score.log10_probability, words.back());

  History next = 1;
  for (const std::string& word : all.last(std::min(remembered, all.size()))) {
    for (const char byte : word) next = spell(next, byte);
    next = spell(next, ' ');
  }
  if (answers_.size() == kMostAnswers) answers_.clear();
  return answers_[question] = {static_cast<float>(score.log10_probability), score.is_unknown, next};
}

}  // namespace ndrt::detail::beam
