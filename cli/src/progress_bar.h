#pragma once

#include <chrono>

#include "cli/file_tools/tools.h"

namespace ndrt::cli {

/// Drawn on standard error if that is a terminal, once the work has proved to be long. It is erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(const char* activity);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Empty without a terminal.
  detail::Progress callback();

 private:
  using Clock = std::chrono::steady_clock;

  void draw(double fraction);

  const char* activity_;
  Clock::time_point next_drawing_;
  std::size_t width_drawn_ = 0;
};

}  // namespace ndrt::cli
