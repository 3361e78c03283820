// Iceberg names every file by its absolute path, and each file that names another also has its
// size. So a table is written again from the bottom up: delete files, manifests, manifest lists and
// the metadata. Paimon's paths are relative, and only its schemas name the warehouse.
#include "tarn/backup/lake_relocation.h"

#include <map>
#include <set>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <zlib.h>
#include <nlohmann/json.hpp>

#include "tarn/backup/avro_rewrite.h"
#include "tarn/backup/lake_links.h"
#include "tarn/base/text.h"
#include "tarn/iceberg/deletes.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/store/local_object_store.h"

namespace tarn::backup {
namespace {

/// The field ids of Iceberg's manifests and manifest lists, which are the keys of their records.
namespace field {
constexpr char kFile[] = "2";
constexpr char kPath[] = "100";
constexpr char kFormat[] = "101";
constexpr char kRows[] = "103";
constexpr char kBytes[] = "104";
constexpr char kLowerBounds[] = "125", kLowerKey[] = "126", kLowerValue[] = "127";
constexpr char kUpperBounds[] = "128", kUpperKey[] = "129", kUpperValue[] = "130";
constexpr char kSplitOffsets[] = "132";
constexpr char kContent[] = "134";
constexpr char kReferencedFile[] = "143";
constexpr char kManifestPath[] = "500";
constexpr char kManifestBytes[] = "501";
}  // namespace field

bool IsTableMetadata(std::string_view path) {
  return path.starts_with("metadata/") && path.find(".metadata.json") != std::string_view::npos;
}

/// zlib reads a file whether or not it is compressed, as another engine's metadata may be.
Result<std::string> ReadText(const std::string& path, bool& is_compressed) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string text;
  char buffer[1 << 14];
  int count = -1;
  while (file != nullptr && (count = gzread(file.get(), buffer, sizeof buffer)) > 0)
    text.append(buffer, count);
  if (count < 0) return Error(Code::kStorage, "cannot read {}", path);
  is_compressed = gzdirect(file.get()) == 0;
  return text;
}

Status WriteCompressed(Disk& disk, const std::string& path, std::string_view text) {
  gzFile file = gzopen(path.c_str(), "wb");
  const bool is_written = file != nullptr && gzfwrite(text.data(), 1, text.size(), file) > 0;
  if (gzclose(file) != Z_OK || !is_written) return Error(Code::kStorage, "cannot write {}", path);
  ARROW_ASSIGN_OR_RAISE(const auto written, disk.Open(path, Disk::Mode::kUpdate));
  return written->Sync();
}

class Relocation {
 public:
  Relocation(Disk& disk, Random& random, PathMover paths, std::string staged, std::string target)
      : disk_(disk),
        random_(random),
        store_(MakeLocalObjectStore(disk, random)),
        paths_(std::move(paths)),
        staged_(std::move(staged)),
        target_(std::move(target)) {}

  Status Run() {
    ARROW_ASSIGN_OR_RAISE(const auto files, FilesUnder(disk_, staged_));
    std::set<std::string> folders;
    for (const std::string& path : files) folders.insert(ParentOf(Target(path)));
    for (const std::string& folder : folders) ARROW_RETURN_NOT_OK(MakeDirectories(disk_, folder));
    if (const auto found = std::ranges::find_if(files, IsTableMetadata); found != files.end())
      ARROW_RETURN_NOT_OK(LearnOldPath(*found));
    if (paths_.MovesAny()) ARROW_RETURN_NOT_OK(RewriteAll(files));
    for (const std::string& path : files) {
      // Hadoop keeps a checksum beside a file, which would not fit one that was written again.
      if (written_.contains(path) || (paths_.MovesAny() && path.ends_with(".crc"))) continue;
      const Status linked = disk_.Link(Staged(path), Target(path));
      if (CodeOf(linked) != Code::kAlreadyExists) ARROW_RETURN_NOT_OK(linked);
    }
    for (const std::string& folder : folders) ARROW_RETURN_NOT_OK(disk_.SyncDirectory(folder));
    return Status::OK();
  }

 private:
  /// A file that has been written again.
  struct Written {
    int64_t bytes = 0;
    int64_t rows = 0;  ///< Of a position delete file, as are the next two.
    std::string first_path, last_path;
  };

  std::string Staged(std::string_view path) const { return fmt::format("{}/{}", staged_, path); }
  std::string Target(std::string_view path) const { return fmt::format("{}/{}", target_, path); }

  /// The path within the table of a URI that has been moved. Empty for one that lies elsewhere.
  std::string WithinTable(const std::string& uri) const {
    const std::string path = LocalPathOf(uri).ValueOr("");
    return path.starts_with(target_ + "/") ? path.substr(target_.size() + 1) : "";
  }

  /// The lake of a dropped table may spell the data directory in a way that no table does.
  Status LearnOldPath(const std::string& metadata) {
    constexpr std::string_view kWarehouse = "/warehouse";
    bool is_compressed = false;
    ARROW_ASSIGN_OR_RAISE(const std::string text, ReadText(Staged(metadata), is_compressed));
    const Json json = Json::parse(text, nullptr, false);
    if (!json.is_object()) return Status::OK();
    const std::string location = LocalPathOf(json.value("location", "")).ValueOr("");
    if (const size_t at = location.rfind("/warehouse/iceberg/"); at != std::string::npos)
      paths_.AddOldPath(location.substr(0, at + kWarehouse.size()));
    return Status::OK();
  }

  Status RewriteAll(const std::vector<std::string>& files) {
    std::vector<std::string> lists;
    for (const std::string& path : files) {
      if (IsTableMetadata(path) || path.starts_with("schema/")) {
        if (!path.ends_with(".crc")) ARROW_RETURN_NOT_OK(RewriteText(path));
      } else if (path.starts_with("metadata/snap-") && path.ends_with(".avro")) {
        lists.push_back(path);
      }
    }
    for (const std::string& path : lists)
      ARROW_RETURN_NOT_OK(RewriteRecords(path, std::bind_front(&Relocation::MoveManifest, this)));
    return Status::OK();
  }

  Status Keep(const std::string& path, std::string_view bytes) {
    written_[path].bytes = std::ssize(bytes);
    return WriteFile(disk_, Target(path), bytes);
  }

  Status RewriteText(const std::string& path) {
    bool is_compressed = false;
    ARROW_ASSIGN_OR_RAISE(std::string text, ReadText(Staged(path), is_compressed));
    text = paths_.Moved(std::move(text));
    if (!is_compressed) return Keep(path, text);
    written_[path];
    return WriteCompressed(disk_, Target(path), text);
  }

  Status RewriteRecords(const std::string& path, const std::function<Status(Json&)>& change) {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, ReadFile(disk_, Staged(path)));
    ARROW_ASSIGN_OR_RAISE(const std::string moved,
                          RewriteAvro(bytes, Target(path), random_, change));
    return Keep(path, moved);
  }

  /// Moves a record's path, and gives the file's path within the table if it is staged in full.
  /// Expiry may have deleted it, and a commit that was never made may have left half of it.
  std::string MovePath(Json& record, const char* path_field, const char* bytes_field) const {
    Json& uri = record.at(path_field);
    uri = paths_.Moved(uri.get<std::string>());
    std::string path = WithinTable(uri.get_ref<const std::string&>());
    const auto info = disk_.Stat(Staged(path));
    const bool is_whole = info.ok() && info->size >= record.at(bytes_field).get<uint64_t>();
    return is_whole ? path : "";
  }

  /// `record` is of a manifest list.
  Status MoveManifest(Json& record) {
    const std::string path = MovePath(record, field::kManifestPath, field::kManifestBytes);
    if (path.empty()) return Status::OK();
    if (!written_.contains(path))
      ARROW_RETURN_NOT_OK(RewriteRecords(path, std::bind_front(&Relocation::MoveEntry, this)));
    record[field::kManifestBytes] = written_.at(path).bytes;
    return Status::OK();
  }

  /// `entry` is of a manifest.
  Status MoveEntry(Json& entry) {
    Json& file = entry.at(field::kFile);
    const std::string path = MovePath(file, field::kPath, field::kBytes);
    if (const auto data = file.find(field::kReferencedFile);
        data != file.end() && data->is_string())
      *data = paths_.Moved(data->get<std::string>());
    if (path.empty() || file.value(field::kContent, 0) != iceberg::FileEntry::kPositionDeletes)
      return Status::OK();
    const bool is_vector = EqualsIgnoreCase(file.at(field::kFormat).get<std::string>(), "puffin");
    if (!written_.contains(path))
      ARROW_RETURN_NOT_OK(is_vector ? RewritePuffin(path) : RewritePositionDeletes(path));
    const Written& written = written_.at(path);
    file[field::kBytes] = written.bytes;
    if (is_vector) return Status::OK();
    file[field::kRows] = written.rows;
    file[field::kSplitOffsets] = nullptr;
    SetPathBound(file[field::kLowerBounds], field::kLowerKey, field::kLowerValue,
                 written.first_path);
    SetPathBound(file[field::kUpperBounds], field::kUpperKey, field::kUpperValue,
                 written.last_path);
    return Status::OK();
  }

  static void SetPathBound(Json& bounds, const char* key, const char* value,
                           const std::string& path) {
    for (Json& bound : bounds) {
      if (bound.at(key) == iceberg::kDeletedPathId) bound[value] = path;
    }
  }

  /// Only the footer names data files, and it follows the vectors, so those stay where they are.
  Status RewritePuffin(const std::string& path) {
    constexpr size_t kTailBytes = 12;  // The footer's size, flags and the magic.
    ARROW_ASSIGN_OR_RAISE(std::string bytes, ReadFile(disk_, Staged(path)));
    const size_t tail = bytes.size() - std::min(bytes.size(), kTailBytes);
    const size_t size = tail == 0 ? 0 : Load<uint32_t>(&bytes[tail]);
    if (tail == 0 || size > tail) return Error(Code::kCorrupt, "{} is damaged", Target(path));
    // Readers find a vector through its manifest, so a compressed footer can stay as it is.
    if (Load<uint32_t>(&bytes[tail + 4]) != 0) return Keep(path, bytes);
    const std::string footer = paths_.Moved(bytes.substr(tail - size, size));
    Store(&bytes[tail], static_cast<uint32_t>(footer.size()));
    return Keep(path, bytes.replace(tail - size, size, footer));
  }

  Status RewritePositionDeletes(const std::string& path) {
    const std::vector<Field> columns{
        {.name = "file_path", .id = iceberg::kDeletedPathId},
        {.name = "pos", .type = {TypeKind::kBigInt}, .id = iceberg::kDeletedRowId}};
    iceberg::Positions positions;
    const auto add = [&](const RowsPtr& rows) {
      const auto& files = static_cast<const arrow::StringArray&>(*rows->columns()[0]);
      const auto& numbers = static_cast<const arrow::Int64Array&>(*rows->columns()[1]);
      roaring::Roaring64Map* deleted = nullptr;
      for (int64_t i = 0; i < rows->num_rows(); ++i) {
        if (i == 0 || files.GetView(i) != files.GetView(i - 1))
          deleted = &positions[paths_.Moved(files.GetString(i))];
        deleted->add(static_cast<uint64_t>(numbers.Value(i)));
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(ForEachBatch(ReadParquet(*store_, {Staged(path)}, columns), add));
    Uploads uploads(*store_);
    ARROW_ASSIGN_OR_RAISE(const iceberg::FileEntry entry,
                          iceberg::WritePositionDeletes(uploads, Target(path), positions));
    ARROW_RETURN_NOT_OK(uploads.Wait());
    Written& written = written_[path] = {entry.file.bytes, entry.file.rows};
    if (positions.empty()) return Status::OK();
    written.first_path = positions.begin()->first;
    written.last_path = positions.rbegin()->first;
    return Status::OK();
  }

  Disk& disk_;
  Random& random_;
  const std::unique_ptr<ObjectStore> store_;
  PathMover paths_;
  const std::string staged_, target_;
  std::map<std::string, Written> written_;  ///< By path within the table.
};

}  // namespace

Status RelocateLake(Disk& disk, Random& random, PathMover paths, const std::string& staged,
                    const std::string& target) {
  return Catching(Code::kCorrupt, target,
                  [&] { return Relocation(disk, random, std::move(paths), staged, target).Run(); });
}

}  // namespace tarn::backup
