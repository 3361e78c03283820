#include "tarn/cluster/garbage_collector.h"

#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/store/request_scope.h"

namespace tarn {
namespace {

void EraseHolders(const ClusterView& view, std::set<int32_t>& sessions) {
  if (sessions.empty()) return;
  for (const Placement& placement : view.buckets.All()) {
    for (const Slot& slot : placement.slots) sessions.erase(slot.holder);
  }
}

}  // namespace

GarbageCollector::GarbageCollector(EtcdStore& etcd, NodeSession& session, const CurrentView& view,
                                   SessionLogs& logs, Offloader& offloader, Intervals intervals)
    : etcd_(etcd),
      session_(session),
      view_(view),
      logs_(logs),
      offloader_(offloader),
      intervals_(intervals),
      loop_("collector", "delete what is no longer needed", std::chrono::seconds(1),
            [this] { return Step(); }) {}

Status GarbageCollector::Step() {
  if (!session_.HasLease()) return Status::OK();
  const RequestScope scope(Purpose::kMaintenance);
  Status status = logs_.Trim();
  status &= offloader_.DeleteUnneeded();
  if (view_.Get()->leader() != session_.id()) return status;
  KeepCompactingEtcd();
  const Status collected = CollectSessions();
  if (!collected.ok()) listed_members_.clear();  // Strays may be left.
  return status & collected;
}

// A node that has outlived its session joins again after its last upload, so a search follows each
// change of the members. The daily one is for a node that has died in between.
Result<std::set<int32_t>> GarbageCollector::SearchStore() {
  constexpr Millis kLongestPause = std::chrono::days(1);
  const CurrentView::Ptr view = view_.Get();
  std::vector<int32_t> members;
  members.reserve(view->members.size());
  for (const auto& [id, member] : view->members) members.push_back(id);
  const Millis pause = members == listed_members_ ? kLongestPause : intervals_.strays;
  if (listed_ms_ != 0 && UptimeMs() - listed_ms_ < pause.count()) return std::set<int32_t>();
  ARROW_ASSIGN_OR_RAISE(std::set<int32_t> sessions, logs_.ListSessions());
  listed_ms_ = UptimeMs();
  listed_members_ = std::move(members);
  return sessions;
}

Status GarbageCollector::CollectSessions() {
  // The store is listed first: a session that has objects there has long had its keys.
  ARROW_ASSIGN_OR_RAISE(std::set<int32_t> ended, SearchStore());
  ARROW_ASSIGN_OR_RAISE(const auto entries, session_.List(etcd_key::kSessions));
  std::set<int32_t> alive;
  for (const MetaStore::Entry& entry : entries) {
    const auto id = ParseNumber<int32_t>(SplitList(entry.key, '/')[1]);
    if (id) (entry.key == etcd_key::Alive(*id) ? alive : ended).insert(*id);
  }
  std::erase_if(ended, [&](int32_t id) { return alive.contains(id) || id == session_.id(); });
  EraseHolders(*view_.Get(), ended);
  if (ended.empty()) return Status::OK();

  // A session that etcd has never known may have the only copy of rows.
  ARROW_ASSIGN_OR_RAISE(const bool is_stale, logs_.IsEtcdBehind(ended));
  if (is_stale)
    return Error(Code::kCorrupt, "etcd is older than the store, so no node's objects are deleted");
  // A node that starts may be given an id whose folder holds nothing that counts.
  ARROW_ASSIGN_OR_RAISE(const int32_t newest, logs_.NewestSession());
  ended.erase(ended.upper_bound(newest), ended.end());
  if (ended.empty()) return Status::OK();

  // After this no plan can give them a bucket, so the next view shows for certain whether they hold
  // one.
  ARROW_RETURN_NOT_OK(session_.Apply({etcd_key::kCollected, ""}));
  ARROW_ASSIGN_OR_RAISE(const ClusterView view, ClusterView::Load(session_));
  EraseHolders(view, ended);
  for (const int32_t id : ended) ARROW_RETURN_NOT_OK(logs_.Delete(id));
  return Status::OK();
}

Status GarbageCollector::error() const {
  const MutexLock lock(mutex_);
  return loop_.error() & compaction_refusal_;
}

void GarbageCollector::KeepCompactingEtcd() {
  if (intervals_.compaction == Millis(0) ||
      (noted_ms_ != 0 && UptimeMs() - noted_ms_ < intervals_.compaction.count()))
    return;
  noted_ms_ = UptimeMs();
  const Status status = CompactEtcd();
  const bool is_refused = CodeOf(status) == Code::kAuthentication;
  const MutexLock lock(mutex_);
  if (!status.ok() && (!is_refused || compaction_refusal_.ok())) LogWarning("{}", status.message());
  // An etcd that is down shows in other errors, which end as soon as it is back.
  if (status.ok() || is_refused) compaction_refusal_ = status;
}

Status GarbageCollector::CompactEtcd() {
  ARROW_ASSIGN_OR_RAISE(const int64_t now, etcd_.Revision());
  const int64_t then = std::exchange(noted_revision_, now);
  if (then <= compacted_revision_) return etcd_.CheckMayCompact();
  ARROW_RETURN_NOT_OK(etcd_.Compact(then));
  compacted_revision_ = then;
  return Status::OK();
}

}  // namespace tarn
