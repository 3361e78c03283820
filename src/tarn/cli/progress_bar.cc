#include "tarn/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace tarn::cli {

ProgressBar::ProgressBar()
    : on_terminal_(::isatty(STDERR_FILENO) != 0), start_(std::chrono::steady_clock::now()) {}

void ProgressBar::Show(int64_t rows, double fraction) {
  constexpr int kWidth = 24;
  const Time now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now < next_ || rows == 0) return;
  next_ = now + std::chrono::milliseconds(100);
  const double seconds = std::max(std::chrono::duration<double>(now - start_).count(), 0.001);
  std::string line =
      fmt::format("{} rows, {:.0f} a second", rows, static_cast<double>(rows) / seconds);
  if (fraction > 0) {
    fraction = std::min(fraction, 1.0);
    line = fmt::format("[{:<{}}] {:3.0f}%  {}, {:.0f} s left",
                       std::string(static_cast<size_t>(fraction * kWidth), '#'), kWidth,
                       fraction * 100, line, seconds / fraction - seconds);
  }
  std::fputs(("\r" + line + "\x1b[K").c_str(), stderr);
  shown_ = true;
}

void ProgressBar::Clear() {
  if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace tarn::cli
