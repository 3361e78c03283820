#include "tarn/cluster/node_session.h"

#include <algorithm>
#include <ctime>

#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"

namespace tarn {
namespace {

/// Whether nodes keep what the key says in memory.
bool IsFollowed(const MetaStore::Change& change) {
  constexpr std::string_view kOthers[] = {
      etcd_key::kWatched, etcd_key::kSessions, etcd_key::kSeen, etcd_key::kDdlLock, "tiering/",
      "counter/",         "producer/",         "database/",     etcd_key::kStale};
  return change.key == etcd_key::kHold ||
         std::ranges::none_of(
             kOthers, [&](std::string_view prefix) { return change.key.starts_with(prefix); });
}

Status SessionEnded() { return Error(Code::kFenced, "this node's lease in etcd has ended"); }

}  // namespace

int64_t UptimeMs() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

NodeSession::NodeSession(MetaStore& store, Millis lease_time)
    : store_(store),
      lease_time_(lease_time),
      renewal_("lease", "renew the lease", lease_time / 5, [this] { return Renew(); }) {}

Result<std::unique_ptr<NodeSession>> NodeSession::Begin(MetaStore& store, Millis lease_time) {
  std::unique_ptr<NodeSession> session(new NodeSession(store, lease_time));
  ARROW_ASSIGN_OR_RAISE(const int64_t earlier, store.AllocateIds(etcd_key::kNodeCounter, 1));
  session->id_ = static_cast<int32_t>(earlier + 1);
  ARROW_ASSIGN_OR_RAISE(session->lease_, store.GrantLease(lease_time));
  ARROW_RETURN_NOT_OK(
      store.Commit({.changes = {{etcd_key::Alive(session->id_), "1", session->lease_},
                                {etcd_key::Sequence(session->id_), "0", session->lease_},
                                {etcd_key::Journal(session->id_), "0"}}}));
  ARROW_RETURN_NOT_OK(session->Renew());
  session->renewal_.Wake(lease_time / 5);
  return session;
}

Status NodeSession::Renew() {
  if (ended_) return Status::OK();
  // etcd counts from when the request arrives. The last tenth is for clocks that run unevenly.
  const int64_t asked_ms = UptimeMs();
  Status renewed = store_.KeepAlive(lease_);
  if (renewed.ok()) safe_until_ms_ = asked_ms + lease_time_.count() * 9 / 10;
  if (CodeOf(renewed) == Code::kFenced) Abandon(SessionEnded());
  return renewed;
}

bool NodeSession::HasLease() const { return !ended_ && UptimeMs() < safe_until_ms_; }

void NodeSession::Abandon(const Status& cause) {
  const MutexLock lock(mutex_);
  if (!ended_.exchange(true)) end_ = cause;
}

Status NodeSession::end() const {
  const MutexLock lock(mutex_);
  return end_;
}

void NodeSession::End() {
  ended_ = true;
  renewal_.Stop();
  // If this fails, the lease runs out.
  if (lease_ != 0 && !revoked_.exchange(true)) (void)store_.RevokeLease(lease_);
}

Status NodeSession::Settle() {
  const MutexLock lock(sequence_mutex_);
  return SettleLocked();
}

Status NodeSession::SettleLocked() {
  if (!is_in_doubt_) return Status::OK();
  // This commit can lose only to an earlier attempt of this same call.
  ARROW_RETURN_NOT_OK(
      CommitIfAlive({.changes = {{etcd_key::Sequence(id_), std::to_string(sequence_ + 1), lease_}},
                     .expect_values = {{etcd_key::Sequence(id_), std::to_string(sequence_)}}}));
  ++sequence_;
  is_in_doubt_ = false;
  return Status::OK();
}

Result<bool> NodeSession::Commit(const Transaction& transaction) {
  const bool is_followed = std::ranges::any_of(transaction.changes, IsFollowed);
  if (!is_followed &&
      std::ranges::count(transaction.changes, etcd_key::kDdlLock, &Change::key) == 0)
    return CommitIfAlive(transaction);
  const MutexLock lock(sequence_mutex_);
  ARROW_RETURN_NOT_OK(SettleLocked());
  Transaction in_sequence = transaction;
  in_sequence.expect_values.emplace_back(etcd_key::Sequence(id_), std::to_string(sequence_));
  if (is_followed) {
    std::vector<std::string> keys;
    for (const Change& change : transaction.changes) {
      if (IsFollowed(change)) keys.push_back(change.key);
    }
    in_sequence.changes.push_back({etcd_key::kVersion, Join(keys, "\n")});
  }
  Result<bool> won = CommitIfAlive(std::move(in_sequence));
  is_in_doubt_ = !won.ok();
  return won;
}

Result<bool> NodeSession::CommitIfAlive(Transaction transaction) {
  if (ended_) return SessionEnded();
  transaction.expect_values.emplace_back(etcd_key::Alive(id_), "1");
  const auto is_watched = [](const Change& one) { return one.key.starts_with(etcd_key::kWatched); };
  if (std::ranges::any_of(transaction.changes, is_watched))
    transaction.changes.push_back({etcd_key::kChanged, ""});
  ARROW_ASSIGN_OR_RAISE(const bool won, store_.Commit(transaction));
  if (won) return true;
  ARROW_ASSIGN_OR_RAISE(const auto alive, store_.Get(etcd_key::Alive(id_)));
  if (alive) return false;
  Abandon(SessionEnded());
  return SessionEnded();
}

}  // namespace tarn
