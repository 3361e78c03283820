#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/lake/rows/spill_file.h"
#include "tarn/textio/unpacker.h"

namespace tarn::transfer {

/// Keeps the pieces of an input in a nameless file, until they can be written.
class HeldInput {
 public:
  explicit HeldInput(std::string directory) : directory_(std::move(directory)) {}

  /// An input has pieces of only one kind.
  Status Add(std::string_view text);
  Status Add(const arrow::RecordBatch& batch);
  /// Gives the pieces back in their order, and forgets them.
  Status Replay(const Unpacker::Sink& sink);

 private:
  const std::string directory_;
  std::unique_ptr<SpillFile> file_;
  std::vector<SpillTicket> pieces_;
  bool has_batches_ = false;
};

}  // namespace tarn::transfer
