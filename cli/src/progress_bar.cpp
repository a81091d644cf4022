#include "cli/src/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace ndrt::cli {

using namespace std::chrono_literals;

ProgressBar::ProgressBar(const char* activity) : activity_(activity), next_drawing_(Clock::now() + 300ms) {}

ProgressBar::~ProgressBar() {
  if (width_drawn_ > 0) std::fprintf(stderr, "\r%*s\r", static_cast<int>(width_drawn_), "");
}

detail::Progress ProgressBar::callback() {
  if (isatty(STDERR_FILENO) == 0) return {};
  return [this](double fraction) { draw(std::clamp(fraction, 0.0, 1.0)); };
}

void ProgressBar::draw(double fraction) {
  if (Clock::now() < next_drawing_) return;
  next_drawing_ = Clock::now() + 100ms;
  constexpr int kCells = 30;
  const std::string line =
      fmt::format("\r{} [{:<{}}] {:3.0f}%", activity_,
                  std::string(static_cast<std::size_t>(fraction * kCells), '#'), kCells, 100 * fraction);
  std::fputs(line.c_str(), stderr);
  width_drawn_ = line.size();
}

}  // namespace ndrt::cli
