#pragma once

#include <ndrt/ndrt.h>

#include <string>
#include <vector>

namespace speech {

/// Class 0 is the blank.
inline constexpr std::string_view kAlphabet = "_ efghinorstuvwxz";

struct Word {
  std::string text;
  double start;
  double end;
};

class Recogniser : public ndrt::gluon::Block {
 public:
  Recogniser() : Block("Recogniser") {}

  /// From (frames, samples, features) to logits.
  ndrt::NDArray operator()(const ndrt::NDArray& features, const ndrt::NDArray& lengths) const {
    return head_(lstm_(features, {}, lengths).output);
  }

  /// The words in (frames, features), with their times in seconds.
  std::vector<Word> transcribe(const ndrt::NDArray& features) const;

 private:
  ndrt::gluon::rnn::LSTM lstm_ =
      name_scope().register_child("lstm", ndrt::gluon::rnn::LSTM(128, 2, {.bidirectional = true}));
  ndrt::gluon::nn::Dense head_ =
      name_scope().register_child("head", ndrt::gluon::nn::Dense(kAlphabet.size(), {.flatten = false}));
};

}  // namespace speech
