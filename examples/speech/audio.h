#pragma once

#include <ndrt/runtime/ndarray.h>

#include <filesystem>
#include <vector>

namespace speech {

inline constexpr int kFeatures = 80;
inline constexpr double kFrameSeconds = 0.02;

struct Audio {
  std::vector<float> samples;
  int rate = 8000;
  double start = 0;  ///< In seconds, if it is a piece of a longer one.
};

/// Any format of libsndfile's, mixed down to one channel.
Audio read_audio(const std::filesystem::path& path);

/// The pieces between pauses. Silence has none.
std::vector<Audio> split_at_pauses(const Audio& audio);

/// (frames, kFeatures), on the CPU: 40 log-mel bands of 25 ms windows every 10 ms, normalised, two to a frame.
ndrt::NDArray features_of(const Audio& audio);

}  // namespace speech
