#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "tarn/base/mutex.h"
#include "tarn/cluster/recurring.h"
#include "tarn/meta/meta_store.h"

namespace tarn {

/// One life of a node in a cluster: a lease, and an id that is never used again. Thread-safe.
///
/// As a MetaStore it is fenced: once the lease has ended every commit fails, with kFenced. And a
/// commit that other nodes must apply also changes the version that they watch, and names its keys
/// there.
class NodeSession final : public MetaStore {
 public:
  static Result<std::unique_ptr<NodeSession>> Begin(MetaStore& store, Millis lease_time);
  ~NodeSession() override { End(); }

  int32_t id() const { return id_; }
  int64_t lease() const { return lease_; }
  /// Whether etcd is certain to count the lease as alive. It does not block.
  bool HasLease() const;
  /// Why the session has ended against its will, if it has.
  Status end() const;
  /// Stops counting on the lease.
  void Abandon(const Status& cause);
  /// A commit that failed may still be on its way. After this, no such change of the catalog or of
  /// the lock on DDL can land any more, so a read tells whether it has. Later ones begin with it.
  Status Settle();
  /// Revokes the lease, upon which others take over what the node still holds.
  void End();

  Result<std::optional<Entry>> Get(const std::string& key) override { return store_.Get(key); }
  Result<std::vector<Entry>> List(const std::string& prefix) override {
    return store_.List(prefix);
  }
  Result<bool> Commit(const Transaction& transaction) override;
  std::shared_ptr<void> Watch(const std::string& prefix, Watcher watcher) override {
    return store_.Watch(prefix, std::move(watcher));
  }
  Result<int64_t> GrantLease(Millis ttl) override { return store_.GrantLease(ttl); }
  Status KeepAlive(int64_t lease) override { return store_.KeepAlive(lease); }
  Status RevokeLease(int64_t lease) override { return store_.RevokeLease(lease); }

 private:
  NodeSession(MetaStore& store, Millis lease_time);

  Status Renew();
  Result<bool> CommitIfAlive(Transaction transaction);
  Status SettleLocked() REQUIRES(sequence_mutex_);

  MetaStore& store_;
  const Millis lease_time_;
  int32_t id_ = 0;
  int64_t lease_ = 0;
  std::atomic<int64_t> safe_until_ms_ = 0;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> revoked_ = false;
  Mutex sequence_mutex_;
  int64_t sequence_ GUARDED_BY(sequence_mutex_) = 0;
  bool is_in_doubt_ GUARDED_BY(sequence_mutex_) = false;
  mutable Mutex mutex_;
  Status end_ GUARDED_BY(mutex_);
  Recurring renewal_;
};

/// Milliseconds on a clock that never jumps, and that goes on while the machine sleeps.
int64_t UptimeMs();

}  // namespace tarn
