#include "tarn/offline/doctor.h"

#include <cstdio>
#include <functional>

#include <arrow/record_batch.h>

#include "tarn/iceberg/rest_catalog.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/meta/etcd_store.h"
#include "tarn/node/data_directory.h"
#include "tarn/service/dynamic_config.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/routed_store.h"

namespace tarn {
namespace {

class Doctor {
 public:
  using Checks = std::vector<std::pair<std::string, std::function<Status()>>>;

  void TryStore(std::string_view key, const std::string& directory, const StoreSettings& settings,
                bool commits) {
    const auto store = MakeRoutedStore(*local_, [&] { return settings; });
    const std::string uri = fmt::format("{}/.tarn-doctor-{}", directory, random_.NextUuid());
    Checks checks{{"reach and authenticate",
                   [&] { return IgnoreMissing(store->List(directory, ".tarn-doctor-").status()); }},
                  {"write", [&] { return store->Put(uri, uri); }},
                  {"read",
                   [&]() -> Status {
                     ARROW_ASSIGN_OR_RAISE(const std::string bytes, store->Get(uri));
                     return bytes == uri ? Status::OK()
                                         : Error(Code::kCorrupt, "{} has changed", uri);
                   }},
                  {"delete", [&] { return store->Delete(uri); }}};
    if (commits && !settings.single_writer)
      checks.emplace_back("conditional write",
                          [&] { return CheckPutIfAbsent(*store, directory, random_); });
    Run(key, checks);
  }

  void TryEtcd(const ClusterSettings& cluster) {
    const EtcdSettings& settings = cluster.etcd;
    for (const std::string& endpoint : settings.endpoints) {
      EtcdSettings one = settings;
      one.endpoints = {endpoint};
      EtcdStore etcd(std::move(one));
      // A transaction whose expectation fails still needs the permission to write, and changes
      // nothing.
      const MetaStore::Transaction futile{{{"format", -1}}, {{"format", ""}}};
      Checks checks{
          {"reach and authenticate at " + endpoint, [&] { return etcd.Revision().status(); }},
          {"write", [&] { return etcd.Commit(futile).status(); }}};
      if (cluster.compaction_interval > Millis(0))
        checks.emplace_back("compact its history", [&] { return etcd.CheckMayCompact(); });
      Run("cluster.etcd.endpoints", checks);
    }
  }

  /// The settings that a server would run with. If the stored ones cannot be read, that is a
  /// finding.
  Properties SettingsOf(const ServerConfig& config) {
    constexpr char kWhat[] = "tarn config set";
    const std::string path = DataDirectory{config.data_dir}.metadata();
    if (!config.cluster.enabled() && CodeOf(disk_->Stat(path).status()) == Code::kNotFound) {
      findings.emplace_back(kWhat,
                            fmt::format("not seen, as {} holds no server's data", config.data_dir));
      return config.given;
    }
    RocksContext rocks(*disk_, 8 << 20);
    ThreadPool timers("leases", 1);
    const std::unique_ptr<MetaStore> meta = config.cluster.enabled()
                                                ? std::make_unique<EtcdStore>(config.cluster.etcd)
                                                : ViewEmbeddedStore(rocks, path, timers);
    const Result<Properties> stored = DynamicConfig::StoredIn(*meta);
    findings.emplace_back(
        kWhat, stored.ok() ? fmt::format("{} of its settings apply", stored->size()) : "read",
        stored.status());
    return DynamicConfig::Effective(config.given, stored.ValueOr({}));
  }

  void TryRestCatalog(const LakeConfig& lake) {
    const auto client = std::make_shared<iceberg::RestClient>(lake.rest, lake.warehouse, clock_);
    const std::string purges = fmt::format("{}/tarn-doctor-{}", P_tmpdir, random_.NextUuid());
    const auto catalog = iceberg::MakeRestCatalog(
        {*local_, clock_, random_}, lake.rest.uri,
        [&] { return Result<std::shared_ptr<iceberg::RestClient>>(client); }, {*local_, purges});
    LakeSource source{
        {std::string(kDefaultDatabase), fmt::format("tarn_doctor_{}", random_.NextId())},
        random_.NextUuid()};
    source.descriptor.schema.columns = {{"probe"}};
    source.descriptor.schema.AssignFieldIds();
    source.descriptor.bucket_count = 1;
    bool may_exist = false;
    Run(lake_option::kUri.key,
        {{"reach and authenticate",
          [&]() -> Status {
            ARROW_ASSIGN_OR_RAISE(const auto response, client->Send("GET", "namespaces"));
            return response.status == 200 ? Status::OK() : response.AsError();
          }},
         {"create a table",
          [&] {
            may_exist = true;
            return catalog->Create(source);
          }},
         {"write a data file and commit it", [&] { return CommitRow(*catalog, source); }},
         {"read it", [&] { return ReadRow(*catalog, source); }},
         {"delete the table and its files", [&] { return catalog->Drop(source.path); }}});
    // A drop starts with the files, which may be out of reach.
    if (may_exist && !findings.back().status.ok() && !catalog->Drop(source.path).ok()) {
      (void)client->Send("DELETE", fmt::format("namespaces/{}/tables/{}", source.path.database,
                                               source.path.table));
    }
    (void)local_->DeleteAll(purges);
  }

  std::vector<Finding> findings;

 private:
  /// Commits as tiering does, and so with the keys that the catalog vends, if it vends any.
  Status CommitRow(LakeCatalog& catalog, const LakeSource& source) {
    const auto schema = ToArrowSchema(LakeColumns(source.descriptor.schema));
    ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(schema));
    ARROW_RETURN_NOT_OK(
        builder->Append({source.uuid, int64_t{0}, int64_t{0}, clock_.NowMs() * 1000}));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr row, builder->Finish());
    const std::atomic<bool> stop = false;
    const auto table = catalog.Open(source);
    ARROW_RETURN_NOT_OK(table->Refresh());
    ARROW_ASSIGN_OR_RAISE(const auto writer, table->NewWriter(1, stop));
    TaskWriter& task = writer->task(0);
    ARROW_RETURN_NOT_OK(task.StartBucket("", BucketNumber(0), false));
    ARROW_RETURN_NOT_OK(task.Write({row}));
    ARROW_RETURN_NOT_OK(task.End());
    ARROW_RETURN_NOT_OK(writer->Finish());
    ARROW_ASSIGN_OR_RAISE(const auto result,
                          writer->Commit({random_.NextId(), {{BucketId(), Offset(1)}}}));
    if (result.outcome == CommitOutcome::kCommitted) return Status::OK();
    return result.cause & Error(Code::kStorage, "the catalog reports a conflict");
  }

  static Status ReadRow(LakeCatalog& catalog, const LakeSource& source) {
    const auto reader = catalog.OpenReader(source);
    ARROW_ASSIGN_OR_RAISE(const auto snapshots, reader->ListSnapshots());
    if (snapshots.empty()) return Error(Code::kStorage, "the catalog has not kept the commit");
    ARROW_ASSIGN_OR_RAISE(const auto splits, reader->Plan(snapshots.back().id, {}));
    if (splits.empty()) return Error(Code::kStorage, "the table has no data file");
    ARROW_ASSIGN_OR_RAISE(auto file, splits[0].open());
    ARROW_ASSIGN_OR_RAISE(const RowsPtr row, ReadParts(std::move(file), {0})());
    return row != nullptr ? Status::OK() : Error(Code::kCorrupt, "the data file has no row");
  }

  void Run(std::string_view key, const Checks& checks) {
    for (const auto& [name, check] : checks) {
      if (!findings.emplace_back(std::string(key), name, check()).status.ok()) return;
    }
  }

  SystemClock clock_;
  SystemRandom random_;
  const std::unique_ptr<Disk> disk_ = MakePosixDisk();
  const std::unique_ptr<ObjectStore> local_ = MakeLocalObjectStore(*disk_, random_);
};

}  // namespace

Result<std::vector<Finding>> Diagnose(const ServerConfig& config) {
  Doctor doctor;
  doctor.TryEtcd(config.cluster);
  ARROW_ASSIGN_OR_RAISE(LakeConfig lake, LakeConfig::From(doctor.SettingsOf(config)));
  if (config.cluster.enabled()) lake.InheritStore(config.remote);
  if (!config.snapshots.root.empty())
    doctor.TryStore("remote.data.dir", config.snapshots.root, config.remote, false);
  if (lake.type == "rest") {
    doctor.TryRestCatalog(lake);
  } else if (!lake.warehouse.empty()) {
    doctor.TryStore(lake_option::kWarehouse.key, lake.warehouse, lake.rest.store, true);
  }
  if (!lake.paimon_warehouse.empty())
    doctor.TryStore(lake_option::kPaimonWarehouse.key, lake.paimon_warehouse, lake.paimon_store,
                    true);
  return std::move(doctor.findings);
}

}  // namespace tarn
