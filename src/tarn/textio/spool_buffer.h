#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/io/type_fwd.h>

#include "tarn/base/status.h"

namespace tarn {

/// A file with no name, for a copy of an input. It can also be read by its descriptor.
Result<std::shared_ptr<arrow::io::FileOutputStream>> OpenSpoolFile(const std::string& directory);

/// A queue of bytes, which can wait in a nameless file while memory is short.
class SpoolBuffer {
 public:
  explicit SpoolBuffer(std::string directory) : directory_(std::move(directory)) {}

  void Append(std::string_view bytes) { memory_ += bytes; }
  /// Moves what is in memory to the file, unless it is only a few KiB. A failure loses nothing.
  Status Spill();
  /// Removes up to `most` bytes from the front.
  Result<std::string> Take(int64_t most = INT64_MAX);

  int64_t size() const { return end_ - begin_ + std::ssize(memory_); }

 private:
  const std::string directory_;
  std::shared_ptr<arrow::io::FileOutputStream> file_;
  int64_t begin_ = 0, end_ = 0;  ///< In the file.
  std::string memory_;           ///< It follows the bytes in the file.
};

}  // namespace tarn
