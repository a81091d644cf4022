// Prints the words of a recording, each with its start and end in seconds.

#include <iomanip>
#include <iostream>

#include "audio.h"
#include "recogniser.h"

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::cerr << "usage: transcribe FILE.wav [WEIGHTS]\n\nWEIGHTS is what `speech` wrote (speech.params).\n";
    return 2;
  }
  const speech::Audio audio = speech::read_audio(argv[1]);
  const speech::Recogniser net;
  net.load_parameters(argc > 2 ? argv[2] : "speech.params", {.ctx = ndrt::Context::best()});
  std::cout << std::fixed << std::setprecision(2);
  // The recogniser was trained on recordings with no silence round them.
  for (const speech::Audio& piece : split_at_pauses(audio)) {
    for (const speech::Word& word : net.transcribe(features_of(piece)))
      std::cout << piece.start + word.start << '\t' << piece.start + word.end << '\t' << word.text << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "transcribe: " << error.what() << '\n';
  return 1;
}
