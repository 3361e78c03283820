#include "tarn/log/writer_table.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tarn {
namespace {

// docs/formats/log.md describes the encoding.
constexpr uint32_t kPackedWritersFlag = uint32_t{1} << 31;
constexpr int kBatchCountBits = 3;
constexpr size_t kWritersInBlock = 128;
constexpr size_t kMostRecentWriters = 16;

/// Writes `value` as its distance from `last`, which it then replaces.
void PutDistance(std::string& out, int64_t value, int64_t& last) {
  const uint64_t distance = static_cast<uint64_t>(value) - static_cast<uint64_t>(last);
  PutVarint(out, (distance << 1) ^ (0 - (distance >> 63)));
  last = value;
}

int64_t GetDistance(ByteReader& reader, int64_t& last) {
  const uint64_t zigzag = reader.GetVarint();
  last = static_cast<int64_t>(static_cast<uint64_t>(last) + ((zigzag >> 1) ^ (0 - (zigzag & 1))));
  return last;
}

}  // namespace

int32_t WriterTable::Writer::SequenceAt(size_t index) const {
  int32_t sequence = first_sequence;
  for (; index > 0; --index) sequence = NextSequence(sequence);
  return sequence;
}

void WriterTable::Writer::Add(int32_t sequence, Offset base_offset) {
  if (count == 0 || SequenceAt(count) != sequence) {
    first_sequence = sequence;
    count = 0;
  } else if (count == kRemembered) {
    std::shift_left(offsets.begin(), offsets.end(), 1);
    first_sequence = NextSequence(first_sequence);
    --count;
  }
  offsets[count++] = base_offset;
}

void WriterTable::AddBlocks(std::span<const Writer> writers, Blocks& out) {
  while (!writers.empty()) {
    const std::span<const Writer> some = writers.first(std::min(writers.size(), kWritersInBlock));
    writers = writers.subspan(some.size());
    Block block{some[0].id, INT64_MAX};
    int64_t id = 0, time_ms = 0, offset = 0;
    for (const Writer& writer : some) {
      block.oldest_time_ms = std::min(block.oldest_time_ms, writer.last_time_ms);
      PutDistance(block.bytes, writer.id, id);
      PutDistance(block.bytes, writer.last_time_ms, time_ms);
      const uint64_t sequence = static_cast<uint32_t>(writer.first_sequence);
      PutVarint(block.bytes, sequence << kBatchCountBits | writer.count);
      for (size_t i = 0; i < writer.count; ++i) PutDistance(block.bytes, writer.offsets[i], offset);
    }
    block.bytes.shrink_to_fit();
    out.push_back(std::make_shared<const Block>(std::move(block)));
  }
}

void WriterTable::Unpack(ByteReader& reader, const std::function<bool(const Writer&)>& visit) {
  int64_t id = 0, time_ms = 0, offset = 0;
  while (reader.ok() && reader.remaining() > 0) {
    Writer writer{GetDistance(reader, id), GetDistance(reader, time_ms)};
    const uint64_t batches = reader.GetVarint();
    writer.first_sequence = static_cast<int32_t>(batches >> kBatchCountBits);
    writer.count = std::clamp<size_t>(batches % (uint64_t{1} << kBatchCountBits), 1, kRemembered);
    for (size_t i = 0; i < writer.count; ++i)
      writer.offsets[i] = Offset(GetDistance(reader, offset));
    if (!visit(writer)) return;
  }
}

std::vector<WriterTable::Writer> WriterTable::WritersOf(const Block& block) {
  std::vector<Writer> writers;
  ByteReader reader(block.bytes);
  Unpack(reader, [&](const Writer& writer) {
    writers.push_back(writer);
    return true;
  });
  return writers;
}

std::optional<WriterTable::Writer> WriterTable::Find(int64_t id) const {
  if (const auto recent = recent_.find(id); recent != recent_.end()) return recent->second;
  const auto after = std::ranges::upper_bound(blocks_, id, {}, &Block::first_id);
  std::optional<Writer> found;
  if (after == blocks_.begin()) return found;
  ByteReader reader((*std::prev(after))->bytes);
  Unpack(reader, [&](const Writer& writer) {
    if (writer.id == id) found = writer;
    return writer.id < id;
  });
  return found;
}

void WriterTable::Pack() {
  // From the last block to the first, which also takes the ids that come before its own.
  while (!recent_.empty()) {
    auto at = std::ranges::upper_bound(blocks_, recent_.rbegin()->first, {}, &Block::first_id);
    std::vector<Writer> writers;
    if (at != blocks_.begin()) --at;
    auto next = at == blocks_.begin() ? recent_.begin() : recent_.lower_bound((*at)->first_id);
    if (at != blocks_.end()) {
      writers = WritersOf(**at);
      at = blocks_.erase(at);
    }
    for (; next != recent_.end(); next = recent_.erase(next)) {
      auto place = std::ranges::lower_bound(writers, next->first, {}, &Writer::id);
      if (place == writers.end() || place->id != next->first) place = writers.emplace(place);
      *place = next->second;
    }
    Blocks made;
    // A block that grows in its middle is halved, or else each later writer would split off one.
    const bool is_halved = writers.size() > kWritersInBlock && at != blocks_.end();
    const size_t half = is_halved ? writers.size() / 2 : 0;
    AddBlocks(std::span(writers).first(half), made);
    AddBlocks(std::span(writers).subspan(half), made);
    blocks_.insert(at, made.begin(), made.end());
  }
}

void WriterTable::Erase(int64_t time_ms, const std::function<bool(const Writer&)>& is_gone) {
  Pack();
  for (auto& block : std::exchange(blocks_, {})) {
    if (block->oldest_time_ms >= time_ms) {
      blocks_.push_back(std::move(block));
      continue;
    }
    std::vector<Writer> writers = WritersOf(*block);
    std::erase_if(writers, is_gone);
    AddBlocks(writers, blocks_);
  }
}

Result<std::optional<Offset>> WriterTable::Check(BatchView batch) const {
  if (batch.writer() == kNoWriter) return std::nullopt;
  // A writer that has expired here continues with its own sequence numbers. Refusing it would lose
  // rows without a word, since some clients' flush does not report that. Ids rise, so no newer
  // writer can be one.
  int32_t expected = batch.writer() <= highest_expired_ ? batch.sequence() : 0;
  if (const std::optional<Writer> writer = Find(batch.writer())) {
    expected = writer->first_sequence;
    for (size_t i = 0; i < writer->count; ++i, expected = NextSequence(expected)) {
      if (expected == batch.sequence()) return writer->offsets[i];
    }
  }
  if (batch.sequence() == expected) return std::nullopt;
  return Error(Code::kOutOfOrderSequence, "writer {} sent batch sequence {}, but {} is next",
               batch.writer(), batch.sequence(), expected);
}

void WriterTable::Record(BatchView batch) {
  const int64_t id = batch.writer();
  if (batch.is_gap()) {
    highest_expired_ = std::max(highest_expired_, id);
    return Erase(INT64_MAX, [&](const Writer& writer) {
      return writer.id <= id && writer.last_offset() < batch.base_offset();
    });
  }
  if (id == kNoWriter) return;
  Writer writer = Find(id).value_or(Writer{id});
  if (writer.count > 0 && writer.last_offset() >= batch.base_offset()) return;
  writer.Add(batch.sequence(), batch.base_offset());
  writer.last_time_ms = batch.timestamp();
  if (recent_.size() >= kMostRecentWriters && !recent_.contains(id)) Pack();
  recent_.insert_or_assign(id, writer);
}

bool WriterTable::Expire(int64_t time_ms) {
  const auto is_idle = [&](const Writer& writer) { return writer.last_time_ms < time_ms; };
  const auto has_idle = [&](const auto& block) { return block->oldest_time_ms < time_ms; };
  if (std::ranges::none_of(recent_ | std::views::values, is_idle) &&
      std::ranges::none_of(blocks_, has_idle))
    return false;
  bool has_expired = false;
  Erase(time_ms, [&](const Writer& writer) {
    if (!is_idle(writer)) return false;
    highest_expired_ = std::max(highest_expired_, writer.id);
    has_expired = true;
    return true;
  });
  return has_expired;
}

uint64_t WriterTable::bytes() const {
  constexpr uint64_t kBytesBesideBlock = 128;
  uint64_t sum = 0;
  for (const auto& block : blocks_) sum += block->bytes.size() + kBytesBesideBlock;
  return sum;
}

void WriterTable::Encode(std::string& out) const {
  WriterTable packed = *this;
  packed.Pack();
  Put(out, highest_expired_);
  Put(out, static_cast<uint32_t>(packed.blocks_.size()) | kPackedWritersFlag);
  for (const auto& block : packed.blocks_) {
    Put(out, static_cast<uint32_t>(block->bytes.size()));
    out += block->bytes;
  }
}

WriterTable WriterTable::Decode(ByteReader& reader) {
  WriterTable table;
  table.highest_expired_ = reader.Get<int64_t>();
  const auto take = [&](const Writer& writer) {
    if (writer.count > 0) table.recent_[writer.id] = writer;
    if (table.recent_.size() >= kWritersInBlock) table.Pack();
    return true;
  };
  const auto head = reader.Get<uint32_t>();
  for (uint32_t left = head & ~kPackedWritersFlag; left > 0 && reader.ok(); --left) {
    if ((head & kPackedWritersFlag) != 0) {
      ByteReader block(reader.Take(reader.Get<uint32_t>()));
      Unpack(block, take);
      if (!block.ok()) reader.Take(SIZE_MAX);  // This makes the caller's reader fail too.
      continue;
    }
    // Format 1 has one writer after another.
    Writer writer{reader.Get<int64_t>(), reader.Get<int64_t>()};
    for (auto count = reader.Get<uint8_t>(); count > 0; --count) {
      const auto sequence = reader.Get<int32_t>();
      writer.Add(sequence, reader.Get<Offset>());
    }
    take(writer);
  }
  table.Pack();
  return table;
}

}  // namespace tarn
