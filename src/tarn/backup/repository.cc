#include "tarn/backup/repository.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include "tarn/base/calendar.h"
#include "tarn/base/parallel.h"
#include "tarn/base/text.h"

namespace tarn::backup {
namespace {

constexpr std::string_view kManifestSuffix = ".manifest";
constexpr size_t kHashLength = size_t{2} * SHA256_DIGEST_LENGTH;

std::string Sha256(std::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool IsHash(std::string_view name) {
  return name.size() == kHashLength && name.find_first_not_of("0123456789abcdef") == name.npos;
}

}  // namespace

std::vector<const pb::PbPiece*> PiecesOf(const pb::PbBackup& backup) {
  std::vector<const pb::PbPiece*> all;
  const auto add = [&](const auto& pieces) {
    for (const pb::PbPiece& piece : pieces) all.push_back(&piece);
  };
  for (const pb::PbBackupBucket& bucket : backup.buckets()) {
    add(bucket.log());
    add(bucket.keys().pieces());
  }
  for (const pb::PbBackupFile& file : backup.files()) add(file.pieces());
  return all;
}

std::string Repository::UriOfObject(std::string_view name) const {
  return fmt::format("{}/objects/{}", root_, name);
}

std::string Repository::UriOfManifest(std::string_view name) const {
  return fmt::format("{}/backups/{}{}", root_, name, kManifestSuffix);
}

Result<std::vector<std::string>> Repository::ListBackups() const {
  ARROW_ASSIGN_OR_RAISE(auto names, store_.List(root_ + "/backups", ""));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(kManifestSuffix); });
  for (std::string& name : names) name.resize(name.size() - kManifestSuffix.size());
  std::ranges::sort(names);
  return names;
}

Result<pb::PbBackup> Repository::Load(const std::string& name) const {
  const std::string uri = UriOfManifest(name);
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, store_.Get(uri));
  const std::string_view body = std::string_view(bytes).substr(std::min(bytes.size(), kHashLength));
  pb::PbBackup backup;
  if (!bytes.starts_with(Sha256(body)) || !backup.ParsePartialFromString(body))
    return Error(Code::kCorrupt, "{} is damaged", uri);
  if (backup.version() != kVersion) {
    return Error(Code::kUnsupportedVersion,
                 "{} has format version {}, and this Tarn reads {}; upgrade Tarn", uri,
                 backup.version(), kVersion);
  }
  return backup;
}

Result<std::string> Repository::Save(const pb::PbBackup& backup) {
  ARROW_RETURN_NOT_OK(ListObjects());
  for (const pb::PbPiece* piece : PiecesOf(backup)) {
    if (Has(*piece)) continue;
    return Error(Code::kStorage,
                 "{} was deleted during the backup, perhaps by another with --keep; run it again",
                 UriOfObject(piece->sha256()));
  }
  // The number orders the backups, whatever the server's clock does.
  ARROW_ASSIGN_OR_RAISE(const auto names, ListBackups());
  const std::string last = names.empty() ? "0" : names.back().substr(0, names.back().find('-'));
  const int64_t seconds = backup.time_ms() / 1000;
  const CivilDate date = CivilDate::FromDays(seconds / 86'400);
  std::string name = fmt::format("{:08}-{:04}{:02}{:02}T{:02}{:02}{:02}Z",
                                 ParseNumber<int64_t>(last).value_or(0) + 1, date.year, date.month,
                                 date.day, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
  const std::string body = backup.SerializeAsString();
  ARROW_RETURN_NOT_OK(store_.Put(UriOfManifest(name), Sha256(body) + body));
  return name;
}

Status Repository::Prune(size_t keep) {
  ARROW_ASSIGN_OR_RAISE(const auto names, ListBackups());
  const size_t old = names.size() - std::min(names.size(), keep);
  std::unordered_set<std::string> needed;
  for (size_t i = old; i < names.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const pb::PbBackup backup, Load(names[i]));
    for (const pb::PbPiece* piece : PiecesOf(backup)) needed.emplace(piece->sha256());
  }
  // The manifests go first, so that none is left without its objects.
  for (size_t i = 0; i < old; ++i) ARROW_RETURN_NOT_OK(store_.Delete(UriOfManifest(names[i])));
  ARROW_ASSIGN_OR_RAISE(auto unneeded, store_.List(root_ + "/objects", ""));
  std::erase_if(unneeded, [&](const std::string& name) {
    const bool is_draft = name.starts_with('.') && name.ends_with(".tmp");
    return needed.contains(name) || !(IsHash(name) || is_draft);
  });
  for (std::string& name : unneeded) name = UriOfObject(name);
  return store_.DeleteMany(unneeded);
}

Status Repository::Verify(const pb::PbBackup& backup, Progress& progress) const {
  const std::vector<const pb::PbPiece*> pieces = PiecesOf(backup);
  progress.parts = std::ssize(pieces);
  std::vector<std::string> damage(pieces.size());
  ThreadPool helpers("verify", kWorkers);
  ARROW_RETURN_NOT_OK(InParallel(&helpers, kWorkers, pieces.size(), [&](size_t i) {
    Status read = Get(*pieces[i]).status();
    progress.bytes_read += pieces[i]->size();
    ++progress.parts_done;
    if (CodeOf(read) != Code::kCorrupt) return read;
    damage[i] = read.message();
    return Status::OK();
  }));
  std::erase(damage, "");
  if (damage.empty()) return Status::OK();
  return Error(Code::kCorrupt,
               "{}\nDelete the objects that are damaged, and take a new backup, which stores what "
               "it needs again",
               Join(damage, "\n"));
}

Status Repository::ListObjects() {
  ARROW_ASSIGN_OR_RAISE(auto names, store_.List(root_ + "/objects", ""));
  const MutexLock lock(mutex_);
  objects_ = {std::move_iterator(names.begin()), std::move_iterator(names.end())};
  return Status::OK();
}

bool Repository::Has(const pb::PbPiece& piece) const {
  const MutexLock lock(mutex_);
  return objects_.contains(std::string(piece.sha256()));
}

Result<pb::PbPiece> Repository::Put(std::string_view bytes) {
  pb::PbPiece piece;
  piece.set_sha256(Sha256(bytes));
  piece.set_size(std::ssize(bytes));
  if (Has(piece)) return piece;
  ARROW_RETURN_NOT_OK(store_.Put(UriOfObject(piece.sha256()), bytes));
  stored_bytes_ += piece.size();
  const MutexLock lock(mutex_);
  objects_.emplace(piece.sha256());
  return piece;
}

Result<std::string> Repository::Get(const pb::PbPiece& piece) const {
  if (!IsHash(piece.sha256())) return Error(Code::kCorrupt, "the manifest names no object");
  const std::string uri = UriOfObject(piece.sha256());
  auto bytes = store_.Get(uri);
  if (CodeOf(bytes.status()) == Code::kNotFound) return Error(Code::kCorrupt, "{} is missing", uri);
  if (bytes.ok() && Sha256(*bytes) != piece.sha256())
    return Error(Code::kCorrupt, "{} is damaged: its bytes do not have its checksum", uri);
  return bytes;
}

}  // namespace tarn::backup
