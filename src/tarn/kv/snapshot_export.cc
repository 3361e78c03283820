#include "tarn/kv/snapshot_export.h"

#include <arrow/io/interfaces.h>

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

Status Upload(Disk& disk, const std::string& path, ObjectStore& store, const std::string& uri) {
  ARROW_ASSIGN_OR_RAISE(const auto file, disk.Open(path, Disk::Mode::kRead));
  ARROW_ASSIGN_OR_RAISE(const auto out, store.OpenForWrite(uri));
  for (uint64_t position = 0;; position += kExportChunkBytes) {
    ARROW_ASSIGN_OR_RAISE(const std::string chunk, file->Read(position, kExportChunkBytes));
    if (chunk.empty()) return out->Close();
    ARROW_RETURN_NOT_OK(out->Write(chunk));
  }
}

}  // namespace

Result<std::vector<std::string>> ExportKeys(KeyCursor& cursor, RocksContext& rocks, Disk& disk,
                                            const std::string& scratch, ObjectStore& store,
                                            const std::string& uri, const std::atomic<bool>& stop) {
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
                                 fmt::format("{}/{}", uri, name)));
    return Status::OK();
  };
  const Status status = run();
  ARROW_RETURN_NOT_OK(status & RemoveTree(disk, scratch));
  return names;
}

}  // namespace tarn
