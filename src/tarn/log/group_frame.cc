#include "tarn/log/group_frame.h"

#include "tarn/base/hash.h"
#include "tarn/log/file_format.h"
#include "tarn/record/batch.h"

namespace tarn {

GroupFrame::GroupFrame(const JournalGroup& group) : head_(8, '\0'), parts_(1) {
  Put(head_, group.sequence);
  Put(head_, static_cast<uint32_t>(group.entries.size()));
  for (const JournalGroup::Entry& entry : group.entries) {
    PutBucketKey(head_, entry.bucket);
    parts_.emplace_back(*entry.batch);
    size_ += entry.batch->size();
  }
  size_ += head_.size();
  Store(head_.data(), size_);
  parts_[0] = head_;
  uint32_t crc = 0;
  for (const std::string_view part : parts_) crc = Crc32c(part, crc);
  Put(crc_, crc);
  parts_.emplace_back(crc_);
}

std::optional<JournalGroup> GroupFrame::Decode(std::string_view frame) {
  if (frame.size() < kSmallest || !EndsWithCrc(frame)) return std::nullopt;
  ByteReader reader(frame.substr(8, frame.size() - 12));
  JournalGroup group{reader.Get<uint64_t>()};
  for (auto count = reader.Get<uint32_t>(); count > 0 && reader.ok(); --count) {
    group.entries.push_back({GetBucketKey(reader)});
  }
  const auto batches = SplitBatches(reader.Take(reader.remaining()));
  if (!reader.ok() || !batches.ok() || batches->size() != group.entries.size()) return std::nullopt;
  for (size_t i = 0; i < batches->size(); ++i) {
    group.entries[i].batch = std::make_shared<const std::string>((*batches)[i].bytes());
  }
  return group;
}

}  // namespace tarn
