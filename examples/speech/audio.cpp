#include "audio.h"

#include <ndrt/ndrt.h>
#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

namespace speech {
namespace {

constexpr int kBands = kFeatures / 2;
constexpr int kWindowsPerSecond = 100;
// The spectrum is taken at the same frequencies whatever the rate, so nothing needs resampling.
constexpr int kHighestHertz = 4000;
constexpr int kFrequencies = 129;

/// The matrices that take windows to their spectra, and those to bands.
struct Analysis {
  explicit Analysis(int rate) : width(rate / 40) {
    using std::numbers::pi;
    const auto time = ndrt::expand_dims(ndrt::arange(width, ndrt::cpu(), ndrt::DType::float64), 1);
    const auto hertz = ndrt::linspace(0, kHighestHertz, kFrequencies, ndrt::cpu(), {.dtype = ndrt::DType::float64});
    const auto hann = ndrt::square(ndrt::sin(time * (pi / width))) * (8000.0 / rate);
    const auto angles = time * hertz * (2 * pi / rate);
    cosines = (hann * ndrt::cos(angles)).astype(ndrt::DType::float32);
    sines = (hann * ndrt::sin(angles)).astype(ndrt::DType::float32);

    const auto mel = ndrt::log1p(hertz / 700) * ((kBands + 1) / std::log1p(kHighestHertz / 700.0));
    const auto distance = ndrt::abs(ndrt::expand_dims(mel, 1) - ndrt::arange(1, kBands + 1, 1, ndrt::cpu()));
    bands = ndrt::relu(1 - distance).astype(ndrt::DType::float32);
  }

  int width;
  ndrt::NDArray cosines;
  ndrt::NDArray sines;
  ndrt::NDArray bands;
};

}  // namespace

Audio read_audio(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& cause) {
    return std::runtime_error("cannot read '" + path.string() + "': " + cause);
  };
  SF_INFO format{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open(path.c_str(), SFM_READ, &format), sf_close);
  if (file == nullptr) throw refuse(sf_strerror(nullptr));
  if (format.samplerate < 2 * kHighestHertz || format.samplerate > 384000)
    throw refuse("expected 8000 to 384000 samples a second, got " + std::to_string(format.samplerate));

  Audio audio{.rate = format.samplerate};
  // In blocks, since the length in a header may be wrong.
  constexpr std::size_t kBlock = 4096;
  std::vector<float> block(kBlock * format.channels);
  while (const sf_count_t count = sf_readf_float(file.get(), block.data(), kBlock)) {
    for (const float* frame = block.data(); frame < block.data() + count * format.channels;
         frame += format.channels)
      audio.samples.push_back(std::accumulate(frame, frame + format.channels, 0.0F) /
                              static_cast<float>(format.channels));
  }
  if (sf_error(file.get()) != SF_ERR_NO_ERROR) throw refuse(sf_strerror(file.get()));
  if (!std::ranges::all_of(audio.samples, [](float sample) { return std::isfinite(sample); }))
    throw refuse("it has samples that are not finite");
  return audio;
}

std::vector<Audio> split_at_pauses(const Audio& audio) {
  constexpr float kQuiet = 1e-3F;  // Of the loudest window's energy.
  constexpr std::int64_t kLeastPause = 20;
  constexpr std::int64_t kMargin = 4;
  const std::int64_t hop = audio.rate / kWindowsPerSecond;
  std::vector<float> energies(audio.samples.size() / hop);
  for (std::size_t i = 0; i < energies.size() * hop; ++i) energies[i / hop] += audio.samples[i] * audio.samples[i];
  const float threshold = energies.empty() ? 0 : kQuiet * std::ranges::max(energies);

  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (std::int64_t i = 0; i < std::ssize(energies); ++i) {
    if (energies[i] <= threshold) continue;
    if (runs.empty() || i - runs.back().second >= kLeastPause) runs.emplace_back(i, i);
    runs.back().second = i + 1;
  }
  std::vector<Audio> pieces;
  for (auto [first, end] : runs) {
    // Soft consonants lie just outside a run. Digital silence is no part of them, and would skew the normalisation.
    for (int i = 0; i < kMargin && first > 0 && energies[first - 1] > 0; ++i) --first;
    for (int i = 0; i < kMargin && end < std::ssize(energies) && energies[end] > 0; ++i) ++end;
    pieces.push_back({{audio.samples.begin() + first * hop, audio.samples.begin() + end * hop},
                      audio.rate,
                      static_cast<double>(first * hop) / audio.rate});
  }
  return pieces;
}

ndrt::NDArray features_of(const Audio& audio) {
  static std::map<int, Analysis> by_rate;
  const Analysis& analysis = by_rate.try_emplace(audio.rate, audio.rate).first->second;
  const std::int64_t hop = audio.rate / kWindowsPerSecond;
  const std::int64_t frames = std::max<std::int64_t>(std::ssize(audio.samples) - analysis.width + hop, 0) / hop / 2;
  if (frames == 0) return ndrt::zeros({0, kFeatures}, ndrt::cpu());
  // The windows overlap, so they are a view.
  const auto windows = ndrt::borrow(audio.samples.data(), {2 * frames, analysis.width}, {.strides = {hop, 1}});
  const auto power =
      ndrt::square(ndrt::matmul(windows, analysis.cosines)) + ndrt::square(ndrt::matmul(windows, analysis.sines));
  const auto levels = ndrt::log(ndrt::matmul(power, analysis.bands) + 1e-8);
  return ndrt::reshape((levels - ndrt::mean(levels)) / ndrt::sqrt(ndrt::var(levels) + 1e-8), {frames, kFeatures});
}

}  // namespace speech
