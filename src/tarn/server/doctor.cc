#include "tarn/server/doctor.h"

#include <functional>

#include "tarn/iceberg/rest_catalog.h"
#include "tarn/meta/etcd_store.h"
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

  void TryEtcd(const EtcdSettings& settings) {
    for (const std::string& endpoint : settings.endpoints) {
      EtcdSettings one = settings;
      one.endpoints = {endpoint};
      EtcdStore etcd(std::move(one));
      // A transaction that expects what is not so needs the right to write, and changes nothing.
      const MetaStore::Transaction futile{{{"format", -1}}, {{"format", ""}}};
      Run("cluster.etcd.endpoints",
          {{"reach and authenticate at " + endpoint, [&] { return etcd.Revision().status(); }},
           {"write", [&] { return etcd.Commit(futile).status(); }}});
    }
  }

  void TryRestCatalog(const LakeConfig& lake) {
    const auto client = std::make_shared<iceberg::RestClient>(lake.rest, lake.warehouse, clock_);
    const auto catalog = iceberg::MakeRestCatalog({*local_, clock_, random_}, lake.rest.uri, [&] {
      return Result<std::shared_ptr<iceberg::RestClient>>(client);
    });
    LakeSource source{
        {std::string(kDefaultDatabase), fmt::format("tarn_doctor_{}", random_.NextId())},
        random_.NextUuid()};
    source.descriptor.schema.columns = {{"probe"}};
    source.descriptor.schema.AssignFieldIds();
    source.descriptor.bucket_count = 1;
    Run(lake_option::kUri.key,
        {{"reach and authenticate",
          [&]() -> Status {
            ARROW_ASSIGN_OR_RAISE(const auto response, client->Send("GET", "namespaces"));
            return response.status == 200 ? Status::OK() : response.AsError();
          }},
         {"create a table", [&] { return catalog->Create(source); }},
         {"delete it and its files", [&] { return catalog->Drop(source.path); }}});
  }

  std::vector<Finding> findings;

 private:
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
  ARROW_ASSIGN_OR_RAISE(const LakeConfig lake, LakeConfig::From(config.given));
  Doctor doctor;
  doctor.TryEtcd(config.cluster.etcd);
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
