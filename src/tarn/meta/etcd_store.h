#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tarn/meta/etcd_client.h"
#include "tarn/meta/meta_store.h"

namespace tarn {

/// The keys under one prefix of etcd. A transaction has at most 128 changes, and as many
/// expectations. Each watch takes a thread.
class EtcdStore final : public MetaStore {
 public:
  explicit EtcdStore(EtcdSettings settings) : client_(std::move(settings)) {}

  Result<std::optional<Entry>> Get(const std::string& key) override;
  Result<std::vector<Entry>> List(const std::string& prefix) override;
  Result<bool> Commit(const Transaction& transaction) override;
  std::shared_ptr<void> Watch(const std::string& prefix, Watcher watcher) override;
  /// etcd counts in seconds, and `ttl` is rounded up.
  Result<int64_t> GrantLease(Millis ttl) override;
  Status KeepAlive(int64_t lease) override;
  Status RevokeLease(int64_t lease) override;

  /// What one message of a watch tells. It has all changes of each revision that it mentions.
  struct News {
    bool follows_gap = false;  ///< The watch has begun anew, so earlier changes may be missing.
    std::vector<std::pair<Change, int64_t>> changes;  ///< Each has its revision.
  };
  /// As Watch, but it reads no key, however many there are. `take` must not block.
  std::shared_ptr<void> Follow(const std::string& prefix, std::function<void(News)> take);

  Result<int64_t> Revision();
  /// Discards the history before a revision, of all of etcd's keys.
  /// kAuthentication if etcd does not allow this user to.
  Status Compact(int64_t revision);
  /// Fails as Compact would for this user, and discards nothing.
  Status CheckMayCompact();

 private:
  Result<Json> Read(std::string_view path, const Json& request);
  Result<std::vector<Entry>> Range(const Json& request, int64_t* revision = nullptr);
  /// Reports how the keys differ from `known`, and returns the revision that they are at.
  Result<int64_t> CatchUp(const std::string& prefix, std::map<std::string, int64_t>& known,
                          const Watcher& watcher);
  std::string EncodeKey(std::string_view key) const;
  Json RangeOf(std::string_view prefix) const;
  Entry DecodeEntry(const Json& pair) const;
  News DecodeNews(const Json& message) const;

  EtcdClient client_;
  std::atomic<Millis> keep_alive_timeout_{std::chrono::seconds(1)};
};

}  // namespace tarn
