#include "tarn/log/remote_checkpoint.h"

#include "tarn/base/logging.h"
#include "tarn/log/file_format.h"
#include "tarn/log/group_frame.h"

namespace tarn {

Offset BucketCheckpoint::end_offset() const {
  return tail.empty() ? stored.end_offset : BatchView(tail.back()).next_offset();
}

Status BucketCheckpoint::Extend(const BucketKey& key, const SharedBytes& batch) {
  const BatchView view(batch);
  if (view.next_offset() <= end_offset()) return Status::OK();
  if (view.base_offset() != end_offset()) {
    return Error(Code::kCorrupt, "the journal goes on at offset {} of {}, whose log ends at {}",
                 view.base_offset(), key.ToString(), end_offset());
  }
  tail.push_back(batch);
  return Status::OK();
}

std::string RemoteCheckpoint::Encode() const {
  Checkpoint states{journal_sequence};
  JournalGroup tails;
  for (const auto& [key, bucket] : buckets) {
    states.buckets[key] = bucket.stored;
    for (const SharedBytes& batch : bucket.tail) tails.entries.push_back({key, batch});
  }
  const std::string head = states.Encode();
  std::string frame;
  GroupFrame(tails, head.size() + FileFormat::kCopyOverhead).AppendTo(frame);
  return kRemoteCheckpointFormat.Twice(head, frame);
}

Result<RemoteCheckpoint> RemoteCheckpoint::Decode(std::string_view bytes, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const auto head, kRemoteCheckpointFormat.ReadTwice(bytes, name));
  ARROW_ASSIGN_OR_RAISE(Checkpoint states, Checkpoint::Decode(head.bytes, name));
  const auto tails = GroupFrame::Find(bytes, head.bytes.size() + FileFormat::kCopyOverhead);
  if (!tails) return Error(Code::kCorrupt, "{} is damaged beyond telling what it held", name);
  if (!head.is_whole || !tails->is_whole) LogWarning("{} is damaged", name);
  RemoteCheckpoint checkpoint{states.journal_sequence};
  for (auto& [key, stored] : states.buckets) checkpoint.buckets[key].stored = std::move(stored);
  for (const auto& [key, batch] : tails->group.entries)
    ARROW_RETURN_NOT_OK(checkpoint.buckets[key].Extend(key, batch));
  return checkpoint;
}

}  // namespace tarn
