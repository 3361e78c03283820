#include "tarn/lake/keys/key_index.h"

#include <algorithm>

#include "tarn/base/bytes.h"
#include "tarn/base/key_order.h"

namespace tarn {
namespace {

// docs/formats/keys.md describes the index. One of another version is built again.
constexpr uint8_t kIndexVersion = 1;

KeyIndex::Position ParsePosition(std::string_view bytes) {
  ByteReader reader(bytes);
  return {reader.GetVarint(), reader.GetVarint()};
}

}  // namespace

KeyIndex::KeyIndex(RocksDatabase& database, TableId table_id)
    : database_(database),
      root_(OrderedId(table_id)),
      state_key_(root_ + 's'),
      file_prefix_(root_ + 'f'),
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
  files_.clear();
  paths_.clear();
  snapshot_.reset();
  ARROW_ASSIGN_OR_RAISE(const auto state, database_.Get(state_key_));
  if (!state) return Status::OK();
  ByteReader reader(*state);
  if (reader.Get<uint8_t>() != kIndexVersion)
    return Error(Code::kCorrupt, "it has another version");
  snapshot_ = reader.Get<int64_t>();
  next_file_ = reader.Get<uint64_t>();
  return database_.Scan(file_prefix_, "", [&](std::string_view path, std::string_view value) {
    const Position position = ParsePosition(value);
    files_[paths_[position.file] = path] = {position.file, position.row != 0};
    return true;
  });
}

const std::string* KeyIndex::PathOf(uint64_t file) const {
  const auto found = paths_.find(file);
  return found == paths_.end() ? nullptr : &found->second;
}

Result<std::vector<std::optional<KeyIndex::Position>>> KeyIndex::Find(
    std::span<const std::string_view> keys) {
  size_t capacity = SIZE_MAX;
  const auto values = database_.GetAll(key_prefix_, keys, capacity);
  ARROW_RETURN_NOT_OK(Noting(values.status()));
  std::vector<std::optional<Position>> positions;
  for (const auto& value : *values)
    positions.push_back(value ? std::optional(ParsePosition(*value)) : std::nullopt);
  return positions;
}

Status KeyIndex::ForEachUnder(std::string_view prefix, const std::function<void(Position)>& visit) {
  return Noting(database_.Scan(key_prefix_ + std::string(prefix), "",
                               [&](std::string_view, std::string_view value) {
                                 visit(ParsePosition(value));
                                 return true;
                               }));
}

Status KeyIndex::Clear() {
  RocksDatabase::Batch batch;
  batch.DeleteAll(root_);
  ARROW_RETURN_NOT_OK(Noting(database_.Write(batch)));
  snapshot_.reset();
  files_.clear();
  paths_.clear();
  damaged_ = false;
  loaded_ = true;
  return Status::OK();
}

void KeyIndex::PutState(RocksDatabase::Batch& batch) const {
  std::string state(1, kIndexVersion);
  Put(state, snapshot_.value_or(0));
  Put(state, next_file_);
  batch.Put(state_key_, "", state);
}

Status KeyIndex::SetSnapshot(int64_t id) {
  if (std::exchange(snapshot_, id) == id) return Status::OK();
  RocksDatabase::Batch batch;
  PutState(batch);
  return Noting(database_.Write(batch));
}

Status KeyIndex::PutFile(const std::string& path, File file) {
  files_[paths_[file.number] = path] = file;
  std::string value;
  PutVarint(value, file.number);
  PutVarint(value, file.whole ? 1 : 0);
  RocksDatabase::Batch batch;
  PutState(batch);
  batch.Put(file_prefix_, path, value);
  return Noting(database_.Write(batch));
}

Result<uint64_t> KeyIndex::StartFile(const std::string& path) {
  if (!files_.contains(path)) ARROW_RETURN_NOT_OK(PutFile(path, {next_file_++}));
  return files_.at(path).number;
}

Status KeyIndex::EndFile(const std::string& path) {
  return PutFile(path, {files_.at(path).number, true});
}

Status KeyIndex::Add(std::span<const std::string_view> keys, std::span<const Position> positions) {
  RocksDatabase::Batch batch;
  std::string value;
  for (const uint32_t i : SortedPositions(keys)) {
    value.clear();
    PutVarint(value, positions[i].file);
    PutVarint(value, positions[i].row);
    batch.Put(key_prefix_, keys[i], value);
  }
  return Noting(database_.Write(batch));
}

Status KeyIndex::RemoveFile(const std::string& path) {
  RocksDatabase::Batch batch;
  batch.Delete(file_prefix_, path);
  paths_.erase(files_.extract(path).mapped().number);
  return Noting(database_.Write(batch));
}

Status KeyIndex::Sweep() {
  constexpr size_t kBatchBytes = 1 << 20;
  RocksDatabase::Batch batch;
  Status written;
  ARROW_RETURN_NOT_OK(
      Noting(database_.Scan(key_prefix_, "", [&](std::string_view key, std::string_view value) {
        if (PathOf(ParsePosition(value).file) == nullptr) batch.Delete(key_prefix_, key);
        if (batch.bytes() >= kBatchBytes) written = database_.Write(batch);
        return written.ok();
      })));
  return Noting(written.ok() ? database_.Write(batch) : written);
}

Status KeyIndex::Remove(std::span<const std::string_view> keys) {
  RocksDatabase::Batch batch;
  for (const std::string_view key : keys) batch.Delete(key_prefix_, key);
  return Noting(database_.Write(batch));
}

}  // namespace tarn
