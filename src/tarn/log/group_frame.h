#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/log/journal.h"

namespace tarn {

/// A journal's group as bytes: the size of the whole frame, sequence, count, the bucket keys, the
/// batches and a CRC. It points into the group's batches.
class GroupFrame {
 public:
  static constexpr size_t kSmallest = 8 + 8 + 4 + 4;

  explicit GroupFrame(const JournalGroup& group);
  GroupFrame(const GroupFrame&) = delete;

  std::span<const std::string_view> parts() const { return parts_; }
  uint64_t size() const { return size_; }

  /// Nothing if the frame is damaged.
  static std::optional<JournalGroup> Decode(std::string_view frame);

 private:
  std::string head_, crc_;
  std::vector<std::string_view> parts_;
  uint64_t size_ = 4;
};

}  // namespace tarn
