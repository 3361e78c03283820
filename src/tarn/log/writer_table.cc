#include "tarn/log/writer_table.h"

#include <algorithm>

namespace tarn {

Result<std::optional<Offset>> WriterTable::Check(BatchView batch) const {
  if (batch.writer() == kNoWriter) return std::nullopt;
  // A writer that has expired here continues with its own sequence numbers. Refusing it would lose
  // rows without a word, since some clients' flush does not report that. Ids rise, so no newer
  // writer can be one.
  int32_t expected = batch.writer() <= highest_expired_ ? batch.sequence() : 0;
  if (const auto found = writers_.find(batch.writer()); found != writers_.end()) {
    for (const Appended& earlier : found->second.recent) {
      if (earlier.sequence == batch.sequence()) return earlier.base_offset;
      expected = NextSequence(earlier.sequence);
    }
  }
  if (batch.sequence() == expected) return std::nullopt;
  return Error(Code::kOutOfOrderSequence, "writer {} sent batch sequence {}, but {} is next",
               batch.writer(), batch.sequence(), expected);
}

void WriterTable::Record(BatchView batch) {
  if (batch.is_gap()) {
    highest_expired_ = std::max(highest_expired_, batch.writer());
    std::erase_if(writers_, [&](const auto& entry) {
      const std::vector<Appended>& recent = entry.second.recent;
      return entry.first <= batch.writer() &&
             (recent.empty() || recent.back().base_offset < batch.base_offset());
    });
    return;
  }
  if (batch.writer() == kNoWriter) return;
  Writer& writer = writers_[batch.writer()];
  if (!writer.recent.empty() && writer.recent.back().base_offset >= batch.base_offset()) return;
  // Only a writer that expired can skip. Replay does not see the expiry, so it is inferred.
  if (!writer.recent.empty() && NextSequence(writer.recent.back().sequence) != batch.sequence()) {
    writer.recent.clear();
  }
  if (writer.recent.size() == kRemembered) writer.recent.erase(writer.recent.begin());
  writer.recent.push_back({batch.sequence(), batch.base_offset()});
  writer.last_time_ms = batch.timestamp();
}

bool WriterTable::Expire(int64_t time_ms) {
  const size_t expired = std::erase_if(writers_, [&](const auto& entry) {
    const bool idle = entry.second.last_time_ms < time_ms;
    if (idle) highest_expired_ = std::max(highest_expired_, entry.first);
    return idle;
  });
  return expired > 0;
}

void WriterTable::Encode(std::string& out) const {
  Put(out, highest_expired_);
  Put(out, static_cast<uint32_t>(writers_.size()));
  for (const auto& [id, writer] : writers_) {
    Put(out, id);
    Put(out, writer.last_time_ms);
    Put(out, static_cast<uint8_t>(writer.recent.size()));
    for (const Appended& appended : writer.recent) {
      Put(out, appended.sequence);
      Put(out, appended.base_offset);
    }
  }
}

WriterTable WriterTable::Decode(ByteReader& reader) {
  WriterTable table;
  table.highest_expired_ = reader.Get<int64_t>();
  for (auto writers = reader.Get<uint32_t>(); writers > 0 && reader.ok(); --writers) {
    Writer& writer = table.writers_[reader.Get<int64_t>()];
    writer.last_time_ms = reader.Get<int64_t>();
    for (auto count = reader.Get<uint8_t>(); count > 0; --count) {
      writer.recent.push_back({reader.Get<int32_t>(), reader.Get<Offset>()});
    }
  }
  return table;
}

}  // namespace tarn
