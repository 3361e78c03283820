#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tarn/lake/lake.h"

namespace tarn {

/// Keeps the last change of each key out of a stretch of one changelog.
class ChangeWindow {
 public:
  struct Net {
    arrow::RecordBatchVector rows;     ///< What the keys hold in the end, in the changelog's order.
    std::vector<std::string> written;  ///< Their keys, in no order.
    std::vector<std::string> deleted;
  };

  /// `keys` has one for each row.
  void Add(const LakeRows& rows, std::vector<std::string> keys);
  int64_t memory_bytes() const { return memory_bytes_; }
  /// Leaves the window empty.
  Result<Net> Take();

 private:
  struct Last {
    uint32_t piece;
    uint32_t row;
    bool deletes;
  };

  arrow::RecordBatchVector pieces_;
  std::unordered_map<std::string, Last> last_;
  int64_t memory_bytes_ = 0;
};

}  // namespace tarn
