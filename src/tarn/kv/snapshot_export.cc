#include "tarn/kv/snapshot_export.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/base/hash.h"

namespace tarn {
namespace {

constexpr size_t kExportChunkBytes = 4 << 20;

Status BuildExport(KeyCursor& cursor, RocksContext& rocks, const std::string& directory,
                   const std::atomic<bool>& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto database,
                        RocksDatabase::Open(rocks, directory, RocksDatabase::Kind::kOldFormat));
  RocksDatabase::Batch batch;
  while (!cursor.AtEnd()) {
    if (stop) return Error(Code::kCancelled, "the server is stopping");
    ARROW_RETURN_NOT_OK(cursor.Next([&](std::string_view key, std::string_view value) {
      batch.Put("", key, value);
      return batch.bytes() < kExportChunkBytes;
    }));
    ARROW_RETURN_NOT_OK(database->Write(batch));
  }
  return database->Flush();
}

Status Upload(Disk& disk, const std::string& path, ObjectStore& store, const std::string& uri,
              uint32_t& crc) {
  ARROW_ASSIGN_OR_RAISE(const auto file, disk.Open(path, Disk::Mode::kRead));
  ARROW_ASSIGN_OR_RAISE(const auto out, store.OpenForWrite(uri));
  for (uint64_t position = 0;; position += kExportChunkBytes) {
    ARROW_ASSIGN_OR_RAISE(const std::string chunk, file->Read(position, kExportChunkBytes));
    if (chunk.empty()) return out->Close();
    crc = Crc32c(chunk, crc);
    ARROW_RETURN_NOT_OK(out->Write(chunk));
  }
}

}  // namespace

Result<std::vector<std::string>> ExportKeys(KeyCursor& cursor, RocksContext& rocks, Disk& disk,
                                            const std::string& scratch, ObjectStore& store,
                                            const std::string& uri, const std::atomic<bool>& stop,
                                            uint32_t& crc) {
  std::vector<std::string> names;
  const auto run = [&]() -> Status {
    ARROW_RETURN_NOT_OK(RemoveTree(disk, scratch));
    ARROW_RETURN_NOT_OK(BuildExport(cursor, rocks, scratch, stop));
    ARROW_ASSIGN_OR_RAISE(names, disk.List(scratch));
    std::erase_if(names, [](const std::string& name) {
      return name != "CURRENT" && !name.starts_with("MANIFEST-") && !name.ends_with(".sst");
    });
    for (const std::string& name : names)
      ARROW_RETURN_NOT_OK(Upload(disk, fmt::format("{}/{}", scratch, name), store,
                                 fmt::format("{}/{}", uri, name), crc));
    return Status::OK();
  };
  const Status status = run();
  ARROW_RETURN_NOT_OK(status & RemoveTree(disk, scratch));
  return names;
}

Result<uint32_t> CrcOfExport(ObjectStore& store, const std::string& uri,
                             const std::vector<std::string>& names) {
  uint32_t crc = 0;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(const auto file, store.OpenForRead(fmt::format("{}/{}", uri, name)));
    ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
    for (int64_t at = 0; at < size; at += kExportChunkBytes) {
      ARROW_ASSIGN_OR_RAISE(const auto chunk,
                            file->ReadAt(at, std::min<int64_t>(kExportChunkBytes, size - at)));
      crc = Crc32c(std::string_view(*chunk), crc);
    }
  }
  return crc;
}

}  // namespace tarn
