#include "corpus.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <set>

#include "audio.h"
#include "recogniser.h"

namespace speech {
namespace {

constexpr const char* kDigits[] = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"};

void add(Corpus& corpus, int digit, long take, const Audio& audio) {
  (take < 5 ? corpus.test : corpus.training).push_back({features_of(audio), kDigits[digit]});
}

}  // namespace

Corpus read_corpus(const std::filesystem::path& folder) {
  const std::filesystem::directory_iterator entries(folder);
  Corpus corpus;
  for (const auto& path : std::set<std::filesystem::path>(begin(entries), end(entries))) {
    const std::string name = path.stem();
    if (path.extension() != ".wav" || name.starts_with('.')) continue;
    const std::size_t take = name.find_last_not_of("0123456789") + 1;
    if (take < 4 || take == name.size() || name[take - 1] != '_' || name[0] < '0' || name[0] > '9' ||
        name[1] != '_')
      throw std::runtime_error("'" + path.string() + "' is not named DIGIT_SPEAKER_TAKE.wav");
    add(corpus, name[0] - '0', std::strtol(&name[take], nullptr, 10), read_audio(path));
  }
  if (corpus.training.empty() || corpus.test.empty()) {
    throw std::runtime_error(
        "'" + folder.string() +
        "' needs files named DIGIT_SPEAKER_TAKE.wav: takes 0 to 4 to test on, and later ones to train on");
  }
  return corpus;
}

Corpus synthesise_corpus() {
  std::mt19937 random(0);
  std::uniform_real_distribution<double> even(-1, 1);
  Corpus corpus;
  for (int i = 0; i < 250; ++i) {
    const int digit = i % 10;
    const double pitch = 1 + 0.02 * even(random);
    Audio audio{std::vector<float>(static_cast<std::size_t>(2400 + 400 * even(random)))};
    for (std::size_t at = 0; at < audio.samples.size(); ++at) {
      const auto note = static_cast<int>(3 * at / audio.samples.size());
      const double hertz = pitch * (400 + 300 * ((digit + note * 3) % 10) + 100 * note);
      const double angle = 2 * std::numbers::pi * hertz * static_cast<double>(at) / audio.rate;
      audio.samples[at] = static_cast<float>(0.5 * std::sin(angle) + 0.05 * even(random));
    }
    add(corpus, digit, i / 10, audio);
  }
  return corpus;
}

Batch draw_batch(const std::vector<Recording>& recordings, std::int64_t samples, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::vector<ndrt::NDArray>> utterances(samples);
  std::vector<std::int64_t> lengths(samples);
  constexpr std::int64_t kMostWords = 5;
  constexpr std::int64_t kMostLetters = 6 * kMostWords;
  std::vector<int> labels(samples * kMostLetters);
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    std::string text;
    for (auto words = 1 + random() % kMostWords; words > 0; --words) {
      const Recording& recording = recordings[random() % recordings.size()];
      utterances[sample].push_back(recording.features);
      lengths[sample] += recording.features.shape()[0];
      text += (text.empty() ? "" : " ") + recording.word;
    }
    std::ranges::transform(text, &labels[sample * kMostLetters],
                           [](char letter) { return kAlphabet.find(letter); });
  }
  const ndrt::NDArray features = ndrt::zeros({std::ranges::max(lengths), samples, kFeatures}, ndrt::cpu());
  for (std::int64_t sample = 0; sample < samples; ++sample)
    ndrt::concat(utterances[sample], 0, features[{ndrt::Slice{0, lengths[sample]}, sample}]);
  return {features, ndrt::array(lengths, {samples}, ndrt::cpu()),
          ndrt::array(labels, {samples, kMostLetters}, ndrt::cpu())};
}

}  // namespace speech
