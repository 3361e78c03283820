#include "tarn/cluster/ddl_lock.h"

#include <thread>

#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"

namespace tarn {

DdlLock::DdlLock(NodeSession& session, Millis timeout)
    : session_(session),
      timeout_(timeout),
      releaser_("ddl-lock", "release the lock on DDL", std::chrono::hours(1), [this] {
        const MutexLock lock(mutex_);
        return Release();
      }) {}

void DdlLock::Stop() {
  stop_ = true;
  releaser_.Stop();
}

Status DdlLock::Await(const std::function<Result<bool>()>& is_done,
                      const std::function<Status()>& late) {
  const int64_t deadline = UptimeMs() + timeout_.count();
  for (Millis pause(2);; pause = std::min(pause * 3 / 2, Millis(100))) {
    ARROW_ASSIGN_OR_RAISE(const bool done, is_done());
    if (done) return Status::OK();
    if (stop_) return Error(Code::kCancelled, "the server is stopping");
    if (UptimeMs() > deadline) return late();
    std::this_thread::sleep_for(pause);
  }
}

Result<int64_t> DdlLock::Version() {
  ARROW_ASSIGN_OR_RAISE(const auto entry, session_.Get(etcd_key::kVersion));
  return entry ? entry->revision : 0;
}

Status DdlLock::Lock() {
  mutex_.lock();
  mutex_.AssumeHeld();
  if (!session_.HasLease())
    return Error(Code::kStorage, "this node has lost touch with etcd; try again");
  const std::string self = std::to_string(session_.id());
  std::string holder;
  ARROW_RETURN_NOT_OK(Await(
      [&]() -> Result<bool> {
        ARROW_ASSIGN_OR_RAISE(const auto entry, session_.Get(etcd_key::kDdlLock));
        if (entry) holder = entry->value;
        if (entry && holder != self) return false;
        mutex_.AssumeHeld();
        may_hold_ = true;
        return session_.Commit({{{etcd_key::kDdlLock, entry ? entry->revision : 0}},
                                {{etcd_key::kDdlLock, self, session_.lease()}}});
      },
      [&] { return Error(Code::kTimeout, "node {} is still busy with DDL; try again", holder); }));
  return Announce();
}

void DdlLock::Unlock() {
  mutex_.AssumeHeld();
  if (!Release().ok()) releaser_.Wake();
  mutex_.unlock();
}

Status DdlLock::Release() {
  if (!may_hold_) return Status::OK();
  ARROW_RETURN_NOT_OK(session_.Settle());
  ARROW_ASSIGN_OR_RAISE(const auto entry, session_.Get(etcd_key::kDdlLock));
  if (entry && entry->value == std::to_string(session_.id())) {
    MetaStore::Transaction release{{{entry->key, entry->revision}}, {{entry->key}}};
    if (holds_log_) release.changes.push_back({etcd_key::kHold});
    ARROW_ASSIGN_OR_RAISE(const bool won, session_.Commit(release));
    if (!won) return Release();
  }
  may_hold_ = holds_log_ = false;
  return Status::OK();
}

Status DdlLock::Announce() {
  mutex_.AssumeHeld();
  ARROW_ASSIGN_OR_RAISE(const int64_t version, Version());
  if (version == announced_) return Status::OK();
  std::string behind;
  Status followed = Await(
      [&]() -> Result<bool> {
        ARROW_ASSIGN_OR_RAISE(const auto entries, session_.List(etcd_key::kSeen));
        for (const MetaStore::Entry& entry : entries) {
          behind = entry.key.substr(entry.key.find('/') + 1);
          if (ParseNumber<int64_t>(entry.value).value_or(0) < version) return false;
        }
        return true;
      },
      [&] {
        return Error(Code::kTimeout,
                     "node {} has not applied the last change of the catalog yet; see `tarn "
                     "cluster status`",
                     behind);
      });
  if (followed.ok()) announced_ = version;
  return followed;
}

Status DdlLock::HoldLog(TableId table) {
  mutex_.AssumeHeld();
  holds_log_ = true;
  ARROW_RETURN_NOT_OK(session_.Apply({etcd_key::kHold, fmt::to_string(table), session_.lease()}));
  return Announce();
}

}  // namespace tarn
