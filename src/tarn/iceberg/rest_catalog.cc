#include "tarn/iceberg/rest_catalog.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/mutex.h"
#include "tarn/base/text.h"
#include "tarn/iceberg/catalog.h"
#include "tarn/iceberg/cleanup.h"
#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/purge_lists.h"
#include "tarn/iceberg/rest_commit.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/routed_store.h"

namespace tarn::iceberg {
namespace {

/// Names need no escaping: they hold letters, digits, '_' and '-' alone.
std::string RestPathOf(const TablePath& path) {
  return fmt::format("namespaces/{}/tables/{}", path.database, path.table);
}

CommitResult FailureOf(const RestClient::Response& response) {
  const bool is_refused =
      response.status / 100 == 4 && response.status != 408 && !response.may_be_done;
  return {is_refused ? CommitOutcome::kConflict : CommitOutcome::kUnknown, response.AsError()};
}

class RestTable final : public MetadataSource {
 public:
  RestTable(const Dependencies& deps, std::string position, RestClientSource client,
            const TablePath& path)
      : clock_(deps.clock),
        shown_location_(std::move(position)),
        client_(std::move(client)),
        path_(RestPathOf(path)),
        store_(MakeRoutedStore(deps.store, [this] { return CurrentSettings(); })) {}

  std::string Location() const override { return shown_location_; }
  ObjectStore& store() override { return *store_; }

  Result<RestClient::Response> Send(const char* method, const std::string& path,
                                    const std::string& body = "",
                                    RestClient::Repeat repeat = RestClient::Repeat::kAlways) const {
    ARROW_ASSIGN_OR_RAISE(const auto client, client_());
    return client->Send(method, path, body, repeat);
  }

  Result<Version> Load() override {
    ARROW_ASSIGN_OR_RAISE(const auto response, Send("GET", path_));
    if (response.status == 404) return Version{};
    if (response.status != 200) return response.AsError();
    // The parser's message would quote the text, which may hold credentials.
    Json loaded = ParseJson(response.body, Code::kCorrupt, "").ValueOr(nullptr);
    return Catching(Code::kCorrupt, "the catalog's answer is malformed", [&]() -> Result<Version> {
      ARROW_ASSIGN_OR_RAISE(std::string location,
                            NormalizedUri(loaded.at("metadata").at("location").get<std::string>()));
      TakeCredentials(loaded, location);
      const Json file = loaded.value("metadata-location", Json());
      return Version{0, std::make_shared<const Json>(std::move(loaded.at("metadata"))),
                     std::move(location), file.is_string() ? file.get<std::string>() : ""};
    });
  }

  CommitResult Commit(const Version& base, Json metadata) override {
    // After a failure, a load of the table tells sooner than another attempt whether it has landed.
    const auto response = Send("POST", path_, DumpJson(CommitRequest(*base.metadata, metadata)),
                               RestClient::Repeat::kIfAsked);
    if (!response.ok()) return {CommitOutcome::kUnknown, response.status()};
    if (response->status == 200) return {CommitOutcome::kCommitted};
    if (response->status == 409) return {CommitOutcome::kConflict};
    return FailureOf(*response);
  }

  /// Where the catalog has said that the store is.
  Properties StoreAddress() {
    const MutexLock lock(mutex_);
    Properties address;
    for (const char* key : {"s3.endpoint", "s3.path-style-access", "s3.region", "client.region"}) {
      if (const auto found = vended_.find(key); found != vended_.end()) address.insert(*found);
    }
    return address;
  }

  /// For a table that can no longer be loaded.
  void UseStoreAt(Properties address) {
    const MutexLock lock(mutex_);
    vended_ = std::move(address);
  }

 private:
  void TakeCredentials(const Json& loaded, const std::string& location) {
    const auto member = [&](const char* key, const Json& fallback) {
      return loaded.value(key, Json()).is_null() ? fallback : loaded.at(key);
    };
    const MutexLock lock(mutex_);
    vended_ = member("config", Json::object());
    const Json* best = nullptr;
    const Json listed = member("storage-credentials", Json::array());
    for (const Json& credential : listed) {
      const std::string prefix = credential.at("prefix");
      if ((location + "/").starts_with(prefix) &&
          (best == nullptr || prefix.size() > best->at("prefix").get<std::string>().size()))
        best = &credential;
    }
    if (best != nullptr) {
      for (const auto& [key, value] : best->at("config").items()) vended_[key] = value;
    }
    const int64_t now = clock_.NowMs();
    int64_t renew_at_ms = INT64_MAX;
    for (const auto& [key, value] : vended_) {
      const auto ends = key.find("token-expires-at-ms") == std::string::npos
                            ? std::nullopt
                            : ParseNumber<int64_t>(value);
      if (ends)
        renew_at_ms =
            std::min(renew_at_ms, *ends - std::clamp<int64_t>((*ends - now) / 2, 0, 300'000));
    }
    renew_at_ms_ = renew_at_ms;
  }

  Result<StoreSettings> CurrentSettings() {
    if (clock_.NowMs() >= renew_at_ms_) ARROW_RETURN_NOT_OK(Load());
    ARROW_ASSIGN_OR_RAISE(const auto client, client_());
    MutexLock lock(mutex_);
    const Properties vended = vended_;
    lock.unlock();
    return client->StoreOf(vended);
  }

  const Clock& clock_;
  const std::string shown_location_;
  const RestClientSource client_;
  const std::string path_;
  const std::unique_ptr<ObjectStore> store_;
  Mutex mutex_;
  Properties vended_ GUARDED_BY(mutex_);
  std::atomic<int64_t> renew_at_ms_ = INT64_MAX;
};

Json CreateRequest(const LakeSource& source, const WriteLayout& layout) {
  Json metadata = NewTableMetadata(source, layout, "", "", 0);
  NoteApplied(metadata, source, layout);
  metadata["properties"]["format-version"] = std::to_string(layout.format_version);
  return {{"name", source.path.table},
          {"schema", metadata["schemas"][0]},
          {"partition-spec", metadata["partition-specs"][0]},
          {"write-order", metadata["sort-orders"][0]},
          {"properties", metadata["properties"]}};
}

/// The versions of a table's metadata that its head names.
std::vector<std::string> NamedVersionsOf(const TableState& table) {
  std::set<std::string> named{table.head.file};
  for (const Json& entry : table.head.metadata->value("metadata-log", Json()))
    named.insert(entry.at("metadata-file").get<std::string>());
  std::erase_if(named, [&](const std::string& uri) { return !IsInTable(table, uri); });
  return {named.begin(), named.end()};
}

Status DeleteListed(ObjectStore& store, const PurgeList& list) {
  ARROW_RETURN_NOT_OK(store.DeleteMany(list.files));
  // Tables that share a location may reuse each other's names for versions, so each is read.
  const auto delete_if_own = [&](size_t i) -> Status {
    const std::string& uri = list.versions[i];
    const auto text = store.Get(uri);
    if (CodeOf(text.status()) == Code::kNotFound) return Status::OK();
    ARROW_RETURN_NOT_OK(text);
    // Catalogs that compress their files give them unique names.
    const Json version = ParseJson(*text, Code::kCorrupt, uri).ValueOr(nullptr);
    const bool is_own =
        !version.is_object() || version.value("table-uuid", Json()) == list.table_uuid;
    return is_own ? store.Delete(uri) : Status::OK();
  };
  constexpr size_t kVersionsAtOnce = 16;
  return ForEachAtOnce(list.location, list.versions.size(), delete_if_own, kVersionsAtOnce);
}

class RestCatalog final : public Catalog {
 public:
  RestCatalog(Dependencies dependencies, std::string uri, RestClientSource client,
              PurgeFolder purges)
      : Catalog(dependencies),
        uri_(std::move(uri)),
        client_(std::move(client)),
        purges_(std::move(purges)) {}

  std::string LocationOf(const TablePath& path) const override {
    return fmt::format("{}#{}", uri_, path.ToString());
  }

  Status Create(const LakeSource& source) override {
    ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(source.descriptor));
    const auto table = TableAt(source.path);
    ARROW_ASSIGN_OR_RAISE(const auto found, table->Load());
    if (found.metadata != nullptr) {
      ARROW_RETURN_NOT_OK(Catching(Code::kLakeTableExists, table->Location(), [&] {
        return CheckCanReplace(*found.metadata, table->Location(), source.path);
      }));
      ARROW_RETURN_NOT_OK(Unlist(source.path).cause);
    }
    // Once the name is in use again, `tarn lake drop` would mean the new table.
    if (const auto finished = FinishPurges(source.path); !finished.ok())
      LogWarning("{}", finished.status().message());
    // A namespace that is there, or that may not be made, shows in the table's answer.
    ARROW_RETURN_NOT_OK(table->Send(
        "POST", "namespaces",
        DumpJson({{"namespace", {source.path.database}}, {"properties", Json::object()}})));
    ARROW_ASSIGN_OR_RAISE(
        const auto created,
        table->Send("POST", fmt::format("namespaces/{}/tables", source.path.database),
                    DumpJson(CreateRequest(source, layout))));
    if (created.status == 200) return Status::OK();
    const auto is_ours = [&]() -> Result<bool> {
      ARROW_ASSIGN_OR_RAISE(const auto head, table->Load());
      return head.metadata != nullptr && OwnersOf(*head.metadata).present == source.uuid;
    };
    if (created.may_be_done && Catching(Code::kCorrupt, table->Location(), is_ours).ValueOr(false))
      return Status::OK();
    return WithContext(created.AsError(), "cannot create the lake table");
  }

  // Such a partition field must be renamed in every spec, for which the protocol has no update.
  Status CheckNewColumns(const LakeSource& source, const std::vector<Field>& added) override {
    if (std::ranges::none_of(added, MayNamePartitionField, &Field::name)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(source.descriptor));
    const auto table = TableAt(source.path);
    ARROW_ASSIGN_OR_RAISE(const auto found, table->Load());
    return Catching(Code::kCorrupt, table->Location(), [&] {
      std::set<std::string> taken;
      for (const PartitionField& field : layout.partitioning.fields) taken.insert(field.name);
      for (const Json& spec : found.metadata ? found.metadata->at("partition-specs") : Json()) {
        for (const Json& field : spec.at("fields"))
          taken.insert(field.at("name").get<std::string>());
      }
      for (const Field& column : added) {
        if (!taken.contains(column.name)) continue;
        return Error(Code::kInvalidAlter,
                     "the lake table has a partition field called '{}', which a REST catalog "
                     "cannot rename; give the column another name",
                     column.name);
      }
      return Status::OK();
    });
  }

  Result<std::vector<TablePath>> List() override {
    std::vector<TablePath> paths;
    ARROW_ASSIGN_OR_RAISE(const auto databases, ListNames("namespaces", "namespaces"));
    for (const std::string& database : databases) {
      if (!ValidateDatabaseName(database).ok()) continue;
      ARROW_ASSIGN_OR_RAISE(
          const auto tables,
          ListNames(fmt::format("namespaces/{}/tables", database), "identifiers"));
      for (const std::string& table : tables) {
        TablePath path{database, table};
        if (ValidateTablePath(path).ok() && IsMadeByTarn(path).ValueOr(true))
          paths.push_back(std::move(path));
      }
    }
    return paths;
  }

 private:
  std::unique_ptr<MetadataSource> MetadataAt(const TablePath& path) const override {
    return TableAt(path);
  }

  Status DropOwned(const TablePath& path, const std::string& uuid,
                   const DropGuard& guard) override {
    Status dropped = Catalog::DropOwned(path, uuid, guard);
    if (CodeOf(dropped) != Code::kTableNotExist) return dropped;
    ARROW_ASSIGN_OR_RAISE(const bool has_finished_any, FinishPurges(path));
    return has_finished_any ? Status::OK() : dropped;
  }

  // No file is deleted unless the catalog has let the table go.
  Status Purge(const TableState& table, const DropGuard& guard) override {
    const TablePath& path = table.source.path;
    PurgeList list{.table_uuid = table.head.metadata->at("table-uuid").get<std::string>(),
                   .location = table.head.location,
                   .versions = NamedVersionsOf(table),
                   .store_address = static_cast<RestTable&>(*table.catalog).StoreAddress()};
    ARROW_ASSIGN_OR_RAISE(const auto groups, FilesToPurge(table));
    for (const auto& group : groups)
      list.files.insert(list.files.end(), group.begin(), group.end());
    ARROW_RETURN_NOT_OK(guard([&] { return UnlistForPurge(table, list); }));
    return FinishPurge(path, table.deps.store, list);
  }

  Status UnlistForPurge(const TableState& table, const PurgeList& list) const {
    const TablePath& path = table.source.path;
    // A full disk must not keep a table from being dropped.
    const auto try_to = [&](const Status& kept) {
      if (!kept.ok())
        LogWarning("the purge of {} cannot be resumed: {}", path.ToString(), kept.message());
    };
    const PurgeLists lists = PurgesOf(path);
    try_to(lists.Save(list));
    if (const CommitResult unlisted = Unlist(path); !unlisted.cause.ok()) {
      const bool is_refused = unlisted.outcome == CommitOutcome::kConflict;
      if (is_refused) (void)lists.Remove(list);  // The next purge replaces it.
      if (is_refused || !IsUnlisted(path)) {
        return WithContext(
            unlisted.cause,
            fmt::format("cannot drop {}, so no file was deleted; `tarn lake drop {}` tries again",
                        table.Name(), path.ToString()));
      }
    }
    try_to(lists.MarkDropped(list));
    return Status::OK();
  }

  Status FinishPurge(const TablePath& path, ObjectStore& store, const PurgeList& list) const {
    const PurgeLists lists = PurgesOf(path);
    if (const Status deleted = DeleteListed(store, list); !deleted.ok()) {
      return WithContext(
          deleted,
          fmt::format(
              "the catalog has dropped {0}, but files of it are left under {1}. "
              "Once the store takes the server's own keys, `tarn lake drop {0}` deletes them",
              path.ToString(), list.location));
    }
    return lists.Remove(list);
  }

  /// For a name that the catalog does not list. False if no purge was cut short.
  Result<bool> FinishPurges(const TablePath& path) const {
    const PurgeLists lists = PurgesOf(path);
    ARROW_ASSIGN_OR_RAISE(const auto unfinished, lists.Load());
    Status status;
    for (const PurgeList& list : unfinished) {
      if (list.is_dropped) {
        const auto table = TableAt(path);
        table->UseStoreAt(list.store_address);
        status &= FinishPurge(path, table->store(), list);
      } else {
        status &= Error(Code::kInvalidTable,
                        "the catalog never confirmed that it dropped {0}, so the files under {1} "
                        "stay. If that table was renamed, delete {2}. If it is gone, make the "
                        "empty file {3} and run `tarn lake drop {0}`",
                        path.ToString(), list.location, lists.UriOf(list), lists.MarkOf(list));
      }
    }
    ARROW_RETURN_NOT_OK(status);
    return !unfinished.empty();
  }

  PurgeLists PurgesOf(const TablePath& path) const {
    return {purges_.store, fmt::format("{}/{}/{}", purges_.uri, path.database, path.table)};
  }

  /// The namespaces or the tables that all pages of a listing have under `member`.
  Result<std::set<std::string>> ListNames(const std::string& path, const char* member) const {
    ARROW_ASSIGN_OR_RAISE(const auto client, client_());
    std::set<std::string> names, tokens;
    for (std::string token; tokens.insert(token).second;) {
      ARROW_ASSIGN_OR_RAISE(
          const auto response,
          client->Send("GET", token.empty() ? path : path + "?pageToken=" + UrlEncoded(token)));
      if (response.status != 200) return WithContext(response.AsError(), "cannot list " + path);
      const Json page = ParseJson(response.body, Code::kCorrupt, "").ValueOr(nullptr);
      ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, "the catalog's listing is malformed", [&] {
        for (const Json& item : page.value(member, Json()))
          names.insert((item.is_array() ? item.at(0) : item.at("name")).get<std::string>());
        const Json next = page.value("next-page-token", Json());
        token = next.is_string() ? next.get<std::string>() : "";
        return Status::OK();
      }));
    }
    return names;
  }

  std::unique_ptr<RestTable> TableAt(const TablePath& path) const {
    return std::make_unique<RestTable>(deps(), LocationOf(path), client_, path);
  }

  CommitResult Unlist(const TablePath& path) const {
    const auto response = TableAt(path)->Send("DELETE", RestPathOf(path));
    if (!response.ok()) return {CommitOutcome::kUnknown, response.status()};
    if (response->status / 100 == 2 || response->status == 404) return {CommitOutcome::kCommitted};
    return FailureOf(*response);
  }

  bool IsUnlisted(const TablePath& path) const {
    const auto head = TableAt(path)->Load();
    return head.ok() && head->metadata == nullptr;
  }

  const std::string uri_;
  const RestClientSource client_;
  const PurgeFolder purges_;
};

}  // namespace

std::unique_ptr<LakeCatalog> MakeRestCatalog(Dependencies dependencies, std::string uri,
                                             RestClientSource client, PurgeFolder purges) {
  return std::make_unique<RestCatalog>(dependencies, std::move(uri), std::move(client),
                                       std::move(purges));
}

}  // namespace tarn::iceberg
