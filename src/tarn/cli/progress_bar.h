#pragma once

#include <chrono>
#include <cstdint>

namespace tarn::cli {

/// A line on standard error that is drawn over and over, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  /// `fraction` is negative if the end is unknown.
  void Show(int64_t rows, double fraction);
  void Clear();

 private:
  using Time = std::chrono::steady_clock::time_point;

  const bool on_terminal_;
  const Time start_;
  Time next_;
  bool shown_ = false;
};

}  // namespace tarn::cli
