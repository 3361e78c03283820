#include "tarn/meta/mirrored_database.h"

#include <algorithm>
#include <map>

#include "tarn/base/bytes.h"
#include "tarn/base/logging.h"

namespace tarn {
namespace {

struct MirrorCopy {
  std::string path;
  std::unique_ptr<RocksDatabase> view;  ///< Null if nothing was ever written.
  std::map<std::string, std::string> entries;
  int64_t revision = 0;
  Status damage;

  Status Read(RocksContext& rocks) {
    const auto names = rocks.disk().List(path);
    if (!names.ok()) return IgnoreMissing(names.status());
    if (std::ranges::none_of(*names, [](std::string_view name) {
          return name == "CURRENT" || name.ends_with(".log") || name.ends_with(".sst");
        }))
      return Status::OK();
    ARROW_ASSIGN_OR_RAISE(view, RocksDatabase::Open(rocks, path, RocksDatabase::Kind::kReadOnly));
    ARROW_RETURN_NOT_OK(view->Scan("", "", [&](std::string_view key, std::string_view value) {
      return entries.emplace(key, value).second;
    }));
    if (const auto found = entries.find(MirroredDatabase::kRevisionKey); found != entries.end())
      revision = ByteReader(found->second).Get<int64_t>();
    return Status::OK();
  }
};

}  // namespace

Result<std::unique_ptr<MirroredDatabase>> MirroredDatabase::Open(
    RocksContext& rocks, const std::string& path, bool read_only,
    const std::function<Status(const RocksDatabase&)>& accept) {
  MirrorCopy best{path + "/a"}, other{path + "/b"};
  for (MirrorCopy* copy : {&best, &other}) copy->damage = copy->Read(rocks);
  if (!best.damage.ok() || (other.damage.ok() && other.revision > best.revision))
    std::swap(best, other);
  if (!other.damage.ok() && (!best.damage.ok() || best.revision == 0)) {
    return Error(CodeOf(other.damage),
                 "neither copy of the metadata in {} can be read: {}. If they are damaged, restore "
                 "the data directory from a backup",
                 path, other.damage.message());
  }
  if (best.view != nullptr) ARROW_RETURN_NOT_OK(accept(*best.view));
  auto database = std::make_unique<MirroredDatabase>();
  if (read_only) {
    if (best.view == nullptr) return Error(Code::kNotFound, "{} holds no metadata", path);
    database->copies_.push_back(std::move(best.view));
    return database;
  }

  best.view = nullptr;
  other.view = nullptr;
  ARROW_ASSIGN_OR_RAISE(database->copies_.emplace_back(), RocksDatabase::Open(rocks, best.path));
  const bool differs = !other.damage.ok() || other.entries != best.entries;
  // A kill between the two writes of a change leaves one copy a revision behind.
  if (differs && (!other.damage.ok() || other.revision + 1 != best.revision)) {
    LogWarning("{} is written again from {}: {}", other.path, best.path,
               other.damage.ok() ? "it lacks changes" : other.damage.message());
  }
  if (differs) ARROW_RETURN_NOT_OK(RemoveTree(rocks.disk(), other.path));
  ARROW_ASSIGN_OR_RAISE(database->copies_.emplace_back(), RocksDatabase::Open(rocks, other.path));
  if (!differs) return database;
  RocksDatabase::Batch all;
  for (const auto& [key, value] : best.entries) all.Put(key, "", value);
  ARROW_RETURN_NOT_OK(database->copies_.back()->Write(all));
  return database;
}

Status MirroredDatabase::Write(const std::function<void(RocksDatabase::Batch&)>& fill) {
  for (const auto& copy : copies_) {
    RocksDatabase::Batch batch;
    fill(batch);
    ARROW_RETURN_NOT_OK(copy->Write(batch));
  }
  return Status::OK();
}

}  // namespace tarn
