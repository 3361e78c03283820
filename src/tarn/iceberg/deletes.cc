#include "tarn/iceberg/deletes.h"

#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <roaring/roaring64.h>
#include <zlib.h>

#include <nlohmann/json.hpp>
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";
constexpr std::string_view kVectorMagic = "\xd1\xd3\x39\x64";
/// The field that a deletion vector is about: `_pos`.
constexpr int kRowPositionId = 2147483645;

std::shared_ptr<arrow::Schema> DeletesSchema() {
  return arrow::schema(
      {arrow::field("file_path", arrow::utf8(), false, FieldIdMetadata(kDeletedPathId)),
       arrow::field("pos", arrow::int64(), false, FieldIdMetadata(kDeletedRowId))});
}

uint32_t BigEndianCrc(std::string_view bytes) {
  return __builtin_bswap32(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Reading a bitmap checks only its lengths. One whose values are out of order gives wrong answers,
/// and is not safe to use.
bool IsSoundBitmap(std::string_view bytes) {
  using namespace roaring::api;
  const std::unique_ptr<roaring64_bitmap_t, decltype(&roaring64_bitmap_free)> bitmap(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()),
      roaring64_bitmap_free);
  return bitmap != nullptr && roaring64_bitmap_internal_validate(bitmap.get(), nullptr);
}

Status ReadVector(ObjectStore& store, const FileEntry& deletes, roaring::Roaring64Map& positions) {
  ARROW_ASSIGN_OR_RAISE(const ImmutableFile file,
                        OpenImmutable(store, deletes.file.uri, deletes.file.bytes));
  ARROW_ASSIGN_OR_RAISE(const auto blob,
                        file.input->ReadAt(deletes.vector->offset, deletes.vector->size));
  ByteReader reader{std::string_view(*blob)};
  const std::string_view body = reader.Take(__builtin_bswap32(reader.Get<uint32_t>()));
  if (reader.Get<uint32_t>() != BigEndianCrc(body) || !reader.ok() ||
      !body.starts_with(kVectorMagic) || !IsSoundBitmap(body.substr(kVectorMagic.size()))) {
    ForgetImmutable(deletes.file.uri);
    return Error(Code::kCorrupt, "a deletion vector in {} is damaged", deletes.file.uri);
  }
  return Catching(Code::kCorrupt, deletes.file.uri, [&] {
    positions |= roaring::Roaring64Map::readSafe(body.data() + kVectorMagic.size(),
                                                 body.size() - kVectorMagic.size());
    return Status::OK();
  });
}

/// False if the entry shows that it has no deletes for these files.
bool MayConcern(const FileEntry& deletes, const Positions& positions) {
  if (deletes.data_file && !positions.contains(*deletes.data_file)) return false;
  if (deletes.vector) return true;
  const ColumnStats& paths = deletes.file.columns.at(0);
  if (paths.min.IsNull() || paths.max.IsNull()) return true;
  const auto first = positions.lower_bound(std::get<std::string>(paths.min));
  return first != positions.end() && first->first <= std::get<std::string>(paths.max);
}

}  // namespace

bool MayDeleteFrom(const FileEntry& deletes, const FileEntry& data) {
  if (deletes.content == FileEntry::kEqualityDeletes) return deletes.sequence > data.sequence;
  if (deletes.sequence < data.sequence) return false;
  if (deletes.data_file) return deletes.data_file == data.file.uri;
  if (deletes.file.columns.empty()) return true;
  const auto* min = std::get_if<std::string>(&deletes.file.columns[0].min);
  const auto* max = std::get_if<std::string>(&deletes.file.columns[0].max);
  return min == nullptr || max == nullptr || (*min <= data.file.uri && data.file.uri <= *max);
}

int64_t LiveRows(const FileEntry& data, const roaring::Roaring64Map& deleted) {
  const int64_t rows = data.file.rows;
  return rows == 0 ? 0 : rows - static_cast<int64_t>(deleted.rank(rows - 1));
}

Status ReadDeletes(ObjectStore& store, const FileEntry& deletes, Positions& positions) {
  if (!MayConcern(deletes, positions)) return Status::OK();
  if (deletes.vector)
    return deletes.data_file ? ReadVector(store, deletes, positions.at(*deletes.data_file))
                             : Error(Code::kCorrupt, "a deletion vector names no file");
  const std::vector<Field> columns{
      {.name = "file_path", .id = kDeletedPathId},
      {.name = "pos", .type = {TypeKind::kBigInt}, .id = kDeletedRowId}};
  const RowSource source = ReadParquet(store, {deletes.file.uri, deletes.file.bytes}, columns);
  return ForEachBatch(source, [&](const RowsPtr& rows) {
    if (rows->column(0)->null_count() + rows->column(1)->null_count() > 0)
      return Error(Code::kCorrupt, "{} has a delete with no file or no position", deletes.file.uri);
    const auto& files = static_cast<const arrow::StringArray&>(*rows->columns()[0]);
    const auto& numbers = static_cast<const arrow::Int64Array&>(*rows->columns()[1]);
    auto target = positions.end();
    for (int64_t i = 0; i < rows->num_rows(); ++i) {
      if (i == 0 || files.GetView(i) != files.GetView(i - 1))
        target = positions.find(files.GetString(i));
      if (target != positions.end()) target->second.add(static_cast<uint64_t>(numbers.Value(i)));
    }
    return Status::OK();
  });
}

Status ReadDeletes(ObjectStore& store, std::vector<const FileEntry*> deletes,
                   Positions& positions) {
  std::erase_if(deletes, [&](const FileEntry* entry) { return !MayConcern(*entry, positions); });
  std::vector<StoredFile> files;
  files.reserve(deletes.size());
  for (const FileEntry* entry : deletes) files.push_back({entry->file.uri, entry->file.bytes});
  return ReadInTurn(store, ObjectCache::OfData(), files,
                    [&](size_t i) { return ReadDeletes(store, *deletes[i], positions); });
}

Result<FileEntry> WritePositionDeletes(Uploads& uploads, const std::string& uri,
                                       const Positions& positions) {
  constexpr int64_t kRowsAtOnce = 16'384;
  const ParquetSettings settings{DeletesSchema(), {"pos"}};
  ARROW_ASSIGN_OR_RAISE(const auto file, ParquetWriter::Open(uploads, uri, settings));
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(settings.schema));
  const auto write = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, builder->Finish());
    return file->Write(*rows);
  };
  for (const auto& [path, rows] : positions) {
    std::vector<Datum> row{path, int64_t{0}};
    for (const uint64_t position : rows) {
      if (builder->rows() == kRowsAtOnce) ARROW_RETURN_NOT_OK(write());
      row[1] = static_cast<int64_t>(position);
      ARROW_RETURN_NOT_OK(builder->Append(row));
    }
  }
  ARROW_RETURN_NOT_OK(write());
  FileEntry entry{.content = FileEntry::kPositionDeletes};
  ARROW_ASSIGN_OR_RAISE(entry.file, file->Finish());
  if (positions.size() == 1) entry.data_file = positions.begin()->first;
  return entry;
}

Result<FileEntry> WriteDeletionVector(Uploads& uploads, const std::string& uri,
                                      const std::string& data_file, roaring::Roaring64Map& rows) {
  rows.runOptimize();
  std::string body(kVectorMagic);
  body.resize(body.size() + rows.getSizeInBytes());
  rows.write(&body[kVectorMagic.size()]);
  std::string bytes(kPuffinMagic);
  Put(bytes, __builtin_bswap32(body.size()));
  bytes += body;
  Put(bytes, BigEndianCrc(body));
  const FileEntry::Blob position{std::ssize(kPuffinMagic),
                                 std::ssize(bytes) - std::ssize(kPuffinMagic)};

  const Json blob{
      {"type", "deletion-vector-v1"},
      {"fields", {kRowPositionId}},
      {"snapshot-id", -1},
      {"sequence-number", -1},
      {"offset", position.offset},
      {"length", position.size},
      {"properties",
       {{"referenced-data-file", data_file}, {"cardinality", std::to_string(rows.cardinality())}}}};
  const std::string footer = DumpJson(
      {{"blobs", Json::array({blob})}, {"properties", {{"created-by", "Tarn " TARN_VERSION}}}});
  bytes.append(kPuffinMagic).append(footer);
  Put(bytes, static_cast<int32_t>(footer.size()));
  Put(bytes, int32_t{0});
  bytes += kPuffinMagic;
  ARROW_ASSIGN_OR_RAISE(const auto out, uploads.Create(uri));
  ARROW_RETURN_NOT_OK(out->Write(bytes));
  ARROW_RETURN_NOT_OK(out->Close());
  FileEntry entry{
      .content = FileEntry::kPositionDeletes, .data_file = data_file, .vector = position};
  entry.file = {uri, static_cast<int64_t>(rows.cardinality()), std::ssize(bytes)};
  return entry;
}

}  // namespace tarn::iceberg
