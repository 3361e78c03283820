#include "tarn/paimon/folder.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/files/metadata_numbers.h"
#include "tarn/lake/offset_properties.h"
#include "tarn/model/table_json.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/local_object_store.h"

namespace tarn::paimon {
namespace {

template <typename T>
T MemberOr(const Json& object, const std::string& key, const T& otherwise) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? otherwise : found->get<T>();
}

Snapshot ParseSnapshot(const Json& json) {
  const auto list = [&](const std::string& key) {
    return Snapshot::List{MemberOr(json, key, std::string()),
                          MemberOr(json, key + "Size", int64_t{0})};
  };
  Snapshot snapshot{.id = InRange(json.at("id"), 1, kMostOrdinal, "id"),
                    .schema_id = AsCount(json.at("schemaId"), "schemaId"),
                    .kind = json.at("commitKind"),
                    .time_ms = AsOrdinal(json.at("timeMillis"), "timeMillis"),
                    .base = list("baseManifestList"),
                    .delta = list("deltaManifestList"),
                    .changelog = list("changelogManifestList"),
                    .index_manifest = MemberOr(json, "indexManifest", std::string()),
                    .total_rows = AsOrdinal(json.at("totalRecordCount"), "totalRecordCount"),
                    .delta_rows = AsOrdinal(json.at("deltaRecordCount"), "deltaRecordCount"),
                    .properties = MemberOr(json, "properties", Properties()),
                    .statistics = MemberOr(json, "statistics", std::string())};
  if (snapshot.base.name.empty() || snapshot.delta.name.empty())
    throw std::runtime_error("it names no manifest list");
  if (const auto watermark = MemberOr(json, "watermark", INT64_MIN); watermark != INT64_MIN)
    snapshot.watermark = watermark;
  return snapshot;
}

Json SnapshotJson(const Snapshot& snapshot) {
  Json json{{"version", 3},
            {"id", snapshot.id},
            {"schemaId", snapshot.schema_id},
            {"commitUser", "tarn"},
            {"commitIdentifier", INT64_MAX},
            {"commitKind", snapshot.kind},
            {"timeMillis", snapshot.time_ms},
            {"totalRecordCount", snapshot.total_rows},
            {"deltaRecordCount", snapshot.delta_rows},
            {"changelogRecordCount", snapshot.changelog_rows},
            {"properties", snapshot.properties}};
  const auto add_list = [&](const std::string& key, const Snapshot::List& list) {
    if (list.name.empty()) return;
    json[key] = list.name;
    json[key + "Size"] = list.bytes;
  };
  add_list("baseManifestList", snapshot.base);
  add_list("deltaManifestList", snapshot.delta);
  add_list("changelogManifestList", snapshot.changelog);
  if (!snapshot.index_manifest.empty()) json["indexManifest"] = snapshot.index_manifest;
  if (snapshot.watermark) json["watermark"] = *snapshot.watermark;
  return json;
}

/// Whether VisitFiles goes into a folder of this name when it has `depth` folders to go down.
bool IsFolderOfFiles(std::string_view name, size_t depth) {
  return depth == 1 ? name.starts_with("bucket-") : name.find('=') != std::string_view::npos;
}

bool IsFileAtDepth(std::string_view path, size_t depth) {
  for (; depth > 0; --depth) {
    const size_t slash = path.find('/');
    if (slash == std::string_view::npos || !IsFolderOfFiles(path.substr(0, slash), depth))
      return false;
    path.remove_prefix(slash + 1);
  }
  return !path.empty() && path.find('/') == std::string_view::npos;
}

}  // namespace

void Snapshot::SetMark(const std::string& table_uuid, const CommittedOffsets& committed) {
  properties.merge(OffsetProperties(id, table_uuid, committed));
}

Result<std::optional<CommittedOffsets>> Snapshot::Mark(const LakeOwners& owners) const {
  return ParseOffsetProperties(id, properties, owners);
}

std::string Folder::ManifestUri(std::string_view name) const {
  return fmt::format("{}/manifest/{}", location, name);
}

std::string Folder::IndexUri(std::string_view name) const {
  return fmt::format("{}/index/{}", location, name);
}

std::string Folder::SnapshotUri(int64_t id) const {
  return fmt::format("{}/snapshot/snapshot-{}", location, id);
}

std::string Folder::SchemaUri(int64_t id) const {
  return fmt::format("{}/schema/schema-{}", location, id);
}

Result<std::vector<int64_t>> Folder::ListNumbered(std::string_view kind) const {
  ARROW_ASSIGN_OR_RAISE(const auto names, deps.store.List(fmt::format("{}/{}", location, kind),
                                                          fmt::format("{}-", kind)));
  std::vector<int64_t> numbers;
  for (const std::string_view name : names) {
    if (const auto number = ParseNumber<int64_t>(name.substr(kind.size() + 1)))
      numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Result<std::vector<std::string>> Folder::ListFolder(const std::string& directory) const {
  auto names = deps.store.List(directory, "");
  // A disk fails to list a file. Object stores list nothing.
  const bool is_file = !names.ok() && LocalPathOf(directory).ok() && deps.store.Get(directory).ok();
  return is_file ? std::vector<std::string>() : std::move(names);
}

Status Folder::VisitFiles(const std::string& directory, size_t depth,
                          const std::function<Status(const std::string& uri)>& visit) const {
  // One listing takes the place of one for each folder.
  if (depth > 0 && IsRemoteUri(directory)) {
    ARROW_ASSIGN_OR_RAISE(const auto paths, deps.store.ListTree(directory));
    for (const std::string& path : paths) {
      if (IsFileAtDepth(path, depth))
        ARROW_RETURN_NOT_OK(visit(fmt::format("{}/{}", directory, path)));
    }
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const auto names, ListFolder(directory));
  if (names.empty()) return visit(directory + "/");
  for (const std::string& name : names) {
    const std::string uri = fmt::format("{}/{}", directory, name);
    if (depth == 0) {
      ARROW_RETURN_NOT_OK(visit(uri));
    } else if (IsFolderOfFiles(name, depth)) {
      ARROW_RETURN_NOT_OK(VisitFiles(uri, depth - 1, visit));
    }
  }
  return Status::OK();
}

Result<Snapshot> Folder::ReadSnapshot(int64_t id) const {
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, ReadSnapshotAt(SnapshotUri(id)));
  if (snapshot.id == id) return snapshot;
  return Error(Code::kCorrupt, "{} says that it is snapshot {}", SnapshotUri(id), snapshot.id);
}

Result<std::vector<Snapshot>> Folder::ReadSnapshots(std::span<const int64_t> ids) const {
  return MapAtOnce<Snapshot>(location, ids.size(), [&](size_t i) { return ReadSnapshot(ids[i]); });
}

Result<Snapshot> Folder::ReadSnapshotAt(const std::string& uri) const {
  ARROW_ASSIGN_OR_RAISE(const std::string text, deps.store.Get(uri));
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, Code::kCorrupt, uri));
  return Catching(Code::kCorrupt, uri, [&] { return Result<Snapshot>(ParseSnapshot(json)); });
}

Result<LakeHistory> Folder::HistoryFrom(std::optional<Snapshot> head,
                                        const std::vector<int64_t>& ids,
                                        const LakeOwners& owners) const {
  LakeHistory history{.head_sequence = head ? head->id : 0};
  for (std::optional<Snapshot> snapshot = std::move(head); snapshot;) {
    history.snapshots.push_back(snapshot->id);
    history.oldest_sequence = snapshot->id;
    if (const Status read = snapshot->Mark(owners).Value(&history.committed); !read.ok())
      return Changed(read);
    if (history.committed || snapshot->id == 1) break;
    if (!std::ranges::binary_search(ids, snapshot->id - 1)) {
      history.snapshots.push_back(snapshot->id - 1);
      break;
    }
    ARROW_ASSIGN_OR_RAISE(Snapshot parent, ReadSnapshot(snapshot->id - 1));
    // A committer that was paused can put its snapshot under the name of an expired parent.
    if (parent.total_rows + snapshot->delta_rows != snapshot->total_rows) break;
    snapshot = std::move(parent);
  }
  return history;
}

Status Folder::Changed(const Status& cause) const {
  return Error(CodeOf(cause), "{} was changed: {}; undo that, and tiering goes on", Name(),
               cause.message());
}

CommitResult Folder::Publish(const Snapshot& snapshot) const {
  const Status status =
      deps.store.PutIfAbsent(SnapshotUri(snapshot.id), DumpJson(SnapshotJson(snapshot)));
  if (status.ok()) return {CommitOutcome::kCommitted};
  if (CodeOf(status) == Code::kAlreadyExists) return {CommitOutcome::kConflict};
  return {CommitOutcome::kUnknown, status};
}

Status Folder::PutHint(std::string_view name, int64_t id) const {
  return deps.store.Put(fmt::format("{}/snapshot/{}", location, name), std::to_string(id));
}

}  // namespace tarn::paimon
