#include "tarn/record/kv_batch.h"

#include <algorithm>
#include "tarn/base/hash.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr size_t kKvCrcAt = 5;
constexpr size_t kKvSchemaIdAt = 9;
constexpr size_t kKvWriterAt = 12;
constexpr size_t kKvSequenceAt = 20;

/// Both kinds of batch start with the length of the rest, and magic 0.
bool SkipBatchStart(ByteReader& reader) {
  const auto size = reader.Get<uint32_t>();
  return size == reader.remaining() && reader.Get<uint8_t>() == 0;
}

void SetBatchLength(std::string& batch) {
  Store(batch.data(), static_cast<uint32_t>(batch.size() - sizeof(uint32_t)));
}

}  // namespace

RowFormat KvRowFormatOf(const TableDescriptor& table) {
  return table_option::kKvFormat.Text(table.properties) == "indexed" ? RowFormat::kIndexed
                                                                     : RowFormat::kCompacted;
}

Result<std::vector<bool>> TargetFlags(const Schema& schema, std::span<const int32_t> targets) {
  std::vector<bool> flags(schema.columns.size(), targets.empty());
  for (const int32_t target : targets) {
    if (target < 0 || target >= std::ssize(flags))
      return Error(Code::kInvalidTargetColumns, "there is no column {}: the table has {}", target,
                   flags.size());
    flags[target] = true;
  }
  for (size_t i = 0; i < flags.size(); ++i) {
    const Field& column = schema.columns[i];
    const bool is_filled_in = std::ranges::count(schema.auto_increment, column.name) > 0;
    if (is_filled_in && flags[i]) {
      return Error(Code::kInvalidTargetColumns,
                   "the server fills in the auto-increment column '{}'; write the others by a "
                   "partial update",
                   column.name);
    }
    if (!is_filled_in && !flags[i] && !column.type.nullable) {
      return Error(Code::kInvalidTargetColumns,
                   "a partial update must have the column '{}', which is {}", column.name,
                   std::ranges::count(schema.primary_key, column.name) > 0 ? "in the primary key"
                                                                           : "NOT NULL");
    }
  }
  return flags;
}

Result<KvBatch> KvBatch::Parse(std::string_view bytes) {
  ByteReader reader(bytes);
  const bool starts_well = SkipBatchStart(reader);
  const auto crc = reader.Get<uint32_t>();
  KvBatch batch{SchemaId(reader.Get<int16_t>())};
  reader.Get<uint8_t>();
  batch.writer = reader.Get<int64_t>();
  batch.sequence = reader.Get<int32_t>();
  const auto count = reader.Get<uint32_t>();
  if (!starts_well || !reader.ok()) {
    return Error(Code::kInvalid, "these {} bytes are not one key-value batch of magic 0",
                 bytes.size());
  }
  if (const uint32_t actual = Crc32c(bytes.substr(kKvSchemaIdAt)); actual != crc) {
    return Error(Code::kBadChecksum, "the batch's CRC is {:08x}, but its bytes give {:08x}", crc,
                 actual);
  }
  while (reader.remaining() > 0) {
    ByteReader record(reader.Take(reader.Get<uint32_t>()));
    Record& parsed = batch.records.emplace_back(record.Take(record.GetVarint()));
    if (!record.ok())
      return Error(Code::kInvalid, "record {} of the batch is cut short", batch.records.size());
    if (record.remaining() > 0) parsed.row = record.Take(record.remaining());
  }
  if (batch.records.size() == count) return batch;
  return Error(Code::kInvalid, "the batch claims {} records, but has {}", count,
               batch.records.size());
}

void PutKvRecord(const KvBatch::Record& record, std::string& out) {
  const size_t start = out.size();
  Put(out, uint32_t{0});
  PutVarint(out, record.key.size());
  out.append(record.key).append(record.row.value_or(""));
  Store(&out[start], static_cast<uint32_t>(out.size() - start - sizeof(uint32_t)));
}

std::string MakeKvBatch(SchemaId schema_id, int32_t count, std::string_view records) {
  std::string batch(kKvSequenceAt + sizeof(int32_t), '\0');
  Store(&batch[kKvSchemaIdAt], static_cast<int16_t>(schema_id.value()));
  Put(batch, count);
  batch += records;
  SetBatchLength(batch);
  SetKvBatchWriter(batch, kNoWriter, -1);
  return batch;
}

void SetKvBatchWriter(std::string& batch, int64_t writer, int32_t sequence) {
  Store(&batch[kKvWriterAt], writer);
  Store(&batch[kKvSequenceAt], sequence);
  Store(&batch[kKvCrcAt], Crc32c(std::string_view(batch).substr(kKvSchemaIdAt)));
}

Result<KvValue> KvValue::Parse(std::string_view bytes) {
  if (bytes.size() < sizeof(int16_t))
    return Error(Code::kCorrupt, "a key's value has no schema id");
  return KvValue{SchemaId(Load<int16_t>(&bytes[0])), bytes.substr(sizeof(int16_t))};
}

std::string KvValue::ToString() const {
  std::string bytes;
  bytes.reserve(sizeof(int16_t) + row.size());
  Put(bytes, static_cast<int16_t>(schema_id.value()));
  bytes += row;
  return bytes;
}

std::string MakeValueBatch(const std::vector<std::string>& values) {
  std::string batch(sizeof(uint32_t) + 1, '\0');
  Put(batch, static_cast<uint32_t>(values.size()));
  for (const std::string& value : values) {
    Put(batch, static_cast<uint32_t>(value.size()));
    batch += value;
  }
  SetBatchLength(batch);
  return batch;
}

Result<std::vector<std::string_view>> SplitValueBatch(std::string_view bytes) {
  std::vector<std::string_view> values;
  if (bytes.empty()) return values;
  ByteReader reader(bytes);
  const bool starts_well = SkipBatchStart(reader);
  const auto count = reader.Get<uint32_t>();
  while (reader.ok() && reader.remaining() > 0)
    values.push_back(reader.Take(reader.Get<uint32_t>()));
  if (starts_well && reader.ok() && values.size() == count) return values;
  return Error(Code::kCorrupt, "a batch of values is malformed");
}

}  // namespace tarn
