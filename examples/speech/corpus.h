#pragma once

#include <ndrt/runtime/ndarray.h>

#include <filesystem>
#include <string>
#include <vector>

namespace speech {

struct Recording {
  ndrt::NDArray features;
  std::string word;
};

struct Corpus {
  std::vector<Recording> training;
  std::vector<Recording> test;  ///< Takes 0 to 4.
};

/// Reads the files named DIGIT_SPEAKER_TAKE.wav.
Corpus read_corpus(const std::filesystem::path& folder);

/// Each digit is a tune of three notes, in noise.
Corpus synthesise_corpus();

/// On the CPU.
struct Batch {
  ndrt::NDArray features;  ///< (frames, samples, features).
  ndrt::NDArray lengths;
  ndrt::NDArray labels;
};

/// Utterances that each join one to five recordings. A seed always gives the same ones, so a run can resume.
Batch draw_batch(const std::vector<Recording>& recordings, std::int64_t samples, std::uint64_t seed);

}  // namespace speech
