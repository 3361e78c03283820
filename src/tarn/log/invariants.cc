#include "tarn/log/invariants.h"

#include "tarn/base/logging.h"

namespace tarn {

Status StoppedTables::Stop(TableId table, std::string_view finding) {
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = errors_.try_emplace(
      table, Error(Code::kInvariantBroken,
                   "table {} has been stopped, since Tarn caught a fault of its own: {}. Restart "
                   "the server, and report this message",
                   table, finding));
  has_any_ = true;
  if (is_new) LogWarning("{}", entry->second.message());
  return entry->second;
}

Status StoppedTables::Check(TableId table) const {
  if (!has_any_) return Status::OK();
  const MutexLock lock(mutex_);
  const auto found = errors_.find(table);
  return found == errors_.end() ? Status::OK() : found->second;
}

std::string FindFaultInRead(std::span<const BatchView> batches, Offset offset,
                            Offset durable_offset) {
  for (const BatchView batch : batches) {
    if (batch.base_offset() > offset)
      return fmt::format("a read would pass over offsets {} to {}", offset,
                         batch.base_offset() - 1);
    if (batch.next_offset() <= offset)
      return fmt::format("a read would go back from offset {} to {}", offset, batch.base_offset());
    offset = batch.next_offset();
    if (offset > durable_offset)
      return fmt::format("a read would reach offset {}, which is not durable", offset - 1);
  }
  return "";
}

}  // namespace tarn
