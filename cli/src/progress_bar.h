#pragma once

#include <fmt/format.h>
#include <ndrt/params/files.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace ndrt::detail::cli {

/// Drawn on standard error if that is a terminal, once the work has proved to be long, and erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(const char* activity) : activity_(activity) {}
  ~ProgressBar() {
    if (width_drawn_ > 0) std::fprintf(stderr, "\r%*s\r", static_cast<int>(width_drawn_), "");
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Adds some passes over the entry's elements to the work ahead.
  void expect(const FileEntry& entry, int passes = 1) {
    total_ += passes * static_cast<double>(entry.nbytes) / itemsize(entry.dtype);
  }

  void advance(std::int64_t elements) {
    done_ += static_cast<double>(elements);
    if (!has_terminal_ || total_ == 0 || Clock::now() < next_drawing_) return;
    next_drawing_ = Clock::now() + std::chrono::milliseconds(100);
    constexpr int kCells = 30;
    const double fraction = std::min(done_ / total_, 1.0);
    const std::string bar(static_cast<std::size_t>(fraction * kCells), '#');
    const std::string line = fmt::format("\r{} [{:<{}}] {:3.0f}%", activity_, bar, kCells, 100 * fraction);
    std::fputs(line.c_str(), stderr);
    width_drawn_ = line.size();
  }

 private:
  using Clock = std::chrono::steady_clock;

  const char* activity_;
  bool has_terminal_ = isatty(STDERR_FILENO) != 0;
  double total_ = 0;
  double done_ = 0;
  Clock::time_point next_drawing_ = Clock::now() + std::chrono::milliseconds(300);
  std::size_t width_drawn_ = 0;
};

}  // namespace ndrt::detail::cli
