#include "tarn/lake/keys/key_index.h"

#include <algorithm>
#include <utility>

#include "tarn/base/bytes.h"
#include "tarn/base/key_order.h"
#include "tarn/lake/keys/key_list.h"

namespace tarn {
namespace {

// docs/formats/keys.md describes the index. One of another version is built again.
constexpr uint8_t kIndexVersion = 2;

KeyIndex::Entry ParseIndexEntry(std::string_view bytes) {
  ByteReader reader(bytes);
  return {reader.GetVarint(), reader.GetVarint()};
}

std::string EncodeIndexEntry(KeyIndex::Entry entry) {
  std::string bytes;
  PutVarint(bytes, entry.part);
  PutVarint(bytes, entry.value);
  return bytes;
}

}  // namespace

KeyIndex::KeyIndex(RocksDatabase& database, TableId table_id)
    : database_(database),
      root_(OrderedId(table_id)),
      state_key_(root_ + 's'),
      part_prefix_(root_ + 'f'),
      key_prefix_(root_ + 'k') {}

Status KeyIndex::Noting(const Status& status) {
  if (!status.ok()) loaded_ = false;
  if (CodeOf(status) == Code::kCorrupt) damaged_ = true;
  return WithContext(status, "the lake's key index");
}

Status KeyIndex::Load() {
  if (loaded_) return Status::OK();
  Status status = Noting(Read());
  if (damaged_) return Clear();
  loaded_ = status.ok();
  return status;
}

Status KeyIndex::Read() {
  parts_.clear();
  names_.clear();
  position_.clear();
  ARROW_ASSIGN_OR_RAISE(const auto state, database_.Get(state_key_));
  if (!state) {
    // Version 1 kept a Paimon table's index under other keys, and had no such state.
    bool is_empty = true;
    ARROW_RETURN_NOT_OK(database_.Scan(
        root_, "", [&](std::string_view, std::string_view) { return is_empty = false; }));
    return is_empty ? Status::OK() : Error(Code::kCorrupt, "it has no version");
  }
  constexpr size_t kFixedBytes = sizeof kIndexVersion + sizeof next_part_;
  ByteReader reader(*state);
  if (reader.Get<uint8_t>() != kIndexVersion || state->size() < kFixedBytes)
    return Error(Code::kCorrupt, "it has another version");
  next_part_ = reader.Get<uint64_t>();
  position_ = state->substr(kFixedBytes);
  return database_.Scan(part_prefix_, "", [&](std::string_view name, std::string_view value) {
    ByteReader fields(value);
    const Part part{fields.GetVarint(), fields.GetVarint() != 0,
                    static_cast<int64_t>(fields.GetVarint())};
    parts_[names_[part.number] = name] = part;
    return true;
  });
}

const std::string* KeyIndex::NameOf(uint64_t part) const {
  const auto found = names_.find(part);
  return found == names_.end() ? nullptr : &found->second;
}

Result<std::vector<std::optional<KeyIndex::Entry>>> KeyIndex::Find(
    std::span<const std::string_view> keys) {
  size_t capacity = SIZE_MAX;
  const auto values = cache_.GetAll(keys, capacity);
  ARROW_RETURN_NOT_OK(Noting(values.status()));
  std::vector<std::optional<Entry>> entries;
  entries.reserve(values->size());
  for (const auto& value : *values)
    entries.push_back(value ? std::optional(ParseIndexEntry(*value)) : std::nullopt);
  return entries;
}

Status KeyIndex::ForEachUnder(std::string_view prefix, const std::function<void(Entry)>& visit) {
  return Noting(database_.Scan(key_prefix_ + std::string(prefix), "",
                               [&](std::string_view, std::string_view value) {
                                 visit(ParseIndexEntry(value));
                                 return true;
                               }));
}

Status KeyIndex::Clear() {
  RocksDatabase::Batch batch;
  batch.DeleteAll(root_);
  ARROW_RETURN_NOT_OK(Noting(database_.Write(batch)));
  cache_.Clear();
  position_.clear();
  parts_.clear();
  names_.clear();
  damaged_ = false;
  loaded_ = true;
  return Status::OK();
}

void KeyIndex::PutState(RocksDatabase::Batch& batch) const {
  std::string state(1, kIndexVersion);
  Put(state, next_part_);
  batch.Put(state_key_, "", state + position_);
}

Status KeyIndex::SetPosition(const std::string& position) {
  if (std::exchange(position_, position) == position) return Status::OK();
  RocksDatabase::Batch batch;
  PutState(batch);
  return Noting(database_.Write(batch));
}

void KeyIndex::PutPart(RocksDatabase::Batch& batch, const std::string& name, Part part) {
  parts_[name] = part;
  names_.try_emplace(part.number, name);
  std::string value;
  PutVarint(value, part.number);
  PutVarint(value, part.whole ? 1 : 0);
  PutVarint(value, static_cast<uint64_t>(part.keys));
  batch.Put(part_prefix_, name, value);
}

void KeyIndex::ErasePart(RocksDatabase::Batch& batch, const std::string& name) {
  batch.Delete(part_prefix_, name);
  names_.erase(parts_.extract(name).mapped().number);
}

Result<uint64_t> KeyIndex::StartPart(const std::string& name) {
  if (!parts_.contains(name)) {
    RocksDatabase::Batch batch;
    PutPart(batch, name, {next_part_++});
    PutState(batch);
    ARROW_RETURN_NOT_OK(Noting(database_.Write(batch)));
  }
  return parts_.at(name).number;
}

Status KeyIndex::EndPart(const std::string& name) {
  Part part = parts_.at(name);
  part.whole = true;
  RocksDatabase::Batch batch;
  PutPart(batch, name, part);
  return Noting(database_.Write(batch));
}

Status KeyIndex::RemovePart(const std::string& name) {
  RocksDatabase::Batch batch;
  ErasePart(batch, name);
  return Noting(database_.Write(batch));
}

Status KeyIndex::Write(RocksDatabase::Batch& batch, std::span<const RowCache::Change> changes) {
  for (const auto& [key, value] : changes)
    value ? batch.Put(key_prefix_, key, *value) : batch.Delete(key_prefix_, key);
  ARROW_RETURN_NOT_OK(Noting(database_.Write(batch)));
  cache_.Update(changes);
  return Status::OK();
}

Status KeyIndex::Add(std::span<const std::string_view> keys, std::span<const Entry> entries) {
  std::vector<std::string> values;
  std::vector<RowCache::Change> changes;
  values.reserve(keys.size());
  changes.reserve(keys.size());
  for (const uint32_t i : SortedPositions(keys))
    changes.emplace_back(keys[i], values.emplace_back(EncodeIndexEntry(entries[i])));
  RocksDatabase::Batch batch;
  return Write(batch, changes);
}

Status KeyIndex::Move(const std::string& name, std::span<const std::string_view> keys,
                      const std::function<bool(size_t)>& has_left, uint64_t value) {
  ARROW_ASSIGN_OR_RAISE(const auto before, Find(keys));
  ARROW_ASSIGN_OR_RAISE(const uint64_t number, StartPart(name));
  const std::string entry = EncodeIndexEntry({number, value});
  RocksDatabase::Batch batch;
  std::vector<RowCache::Change> changes;
  std::map<uint64_t, int64_t> gains{{number, 0}};
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::optional<Entry>& was = before[i];
    if (has_left(i) && !(was && was->part == number)) continue;
    if (was) --gains[was->part];
    if (has_left(i)) {
      changes.emplace_back(keys[i], std::nullopt);
    } else {
      changes.emplace_back(keys[i], entry);
      ++gains[number];
    }
  }
  for (const auto& [changed, gain] : gains) {
    const std::string* listed = NameOf(changed);
    if (listed == nullptr) continue;
    Part part = parts_.at(*listed);
    part.keys += gain;
    part.keys > 0 ? PutPart(batch, *listed, part) : ErasePart(batch, *listed);
  }
  return Write(batch, changes);
}

Status KeyIndex::Remove(std::span<const std::string_view> keys) {
  RocksDatabase::Batch batch;
  std::vector<RowCache::Change> changes;
  changes.reserve(keys.size());
  for (const std::string_view key : keys) changes.emplace_back(key, std::nullopt);
  return Write(batch, changes);
}

Result<int64_t> KeyIndex::RemoveIf(const std::function<bool(Entry)>& goes,
                                   const std::atomic<bool>& stop) {
  constexpr int64_t kBatchBytes = 1 << 20;
  KeyList gone;
  const auto remove = [&] { return Remove(std::exchange(gone, {}).Views()); };
  Status written;
  int64_t removed = 0;
  ARROW_RETURN_NOT_OK(
      Noting(database_.Scan(key_prefix_, "", [&](std::string_view key, std::string_view value) {
        if (goes(ParseIndexEntry(value))) {
          gone.Add(key);
          ++removed;
        }
        if (gone.bytes() >= kBatchBytes) written = remove();
        return written.ok() && !stop;
      })));
  ARROW_RETURN_NOT_OK(written.ok() ? remove() : written);
  return removed;
}

}  // namespace tarn
