#include "recogniser.h"

#include "audio.h"

namespace speech {

std::vector<Word> Recogniser::transcribe(const ndrt::NDArray& features) const {
  const ndrt::NDArray logits =
      (*this)(ndrt::expand_dims(features, 1).as_in_context(head_.weight().list_ctx()[0]), {});
  const ndrt::NDArray letters = ndrt::ctc_greedy_decode(logits).labels;
  const std::vector<int> classes = letters.to_vector<int>();
  const std::vector<int> spans = ndrt::ctc_align(logits, letters).spans.to_vector<int>();

  std::vector<Word> words;
  for (std::size_t i = 0; i < classes.size() && classes[i] != 0; ++i) {
    if (kAlphabet[classes[i]] == ' ') continue;
    if (i == 0 || kAlphabet[classes[i - 1]] == ' ') words.push_back({"", kFrameSeconds * spans[2 * i], 0});
    words.back().text += kAlphabet[classes[i]];
    words.back().end = kFrameSeconds * spans[2 * i + 1];
  }
  return words;
}

}  // namespace speech
