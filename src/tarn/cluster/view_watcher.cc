#include "tarn/cluster/view_watcher.h"

#include <algorithm>

#include "tarn/cluster/etcd_keys.h"
#include "tarn/cluster/planner.h"

namespace tarn {
namespace {

/// Revisions only rise, unless etcd is restored or rebuilt from a member that lagged.
bool HasGoneBack(const ClusterView& view, const ClusterView& before) {
  for (const auto list : {&ClusterView::buckets, &ClusterView::tiering}) {
    for (const auto& [id, placement] : view.*list) {
      const auto earlier = (before.*list).find(id);
      if (earlier != (before.*list).end() && placement.revision < earlier->second.revision)
        return true;
    }
  }
  return view.version < before.version;
}

}  // namespace

ViewWatcher::ViewWatcher(NodeSession& session, Member self, ClusterHost& host, LogStore& log,
                         CurrentView& view, std::function<void()> on_view)
    : session_(session),
      self_(std::move(self)),
      host_(host),
      log_(log),
      view_(view),
      on_view_(std::move(on_view)),
      // The pause matters only when the watch has died without a word.
      loop_("follower", "follow the cluster", std::chrono::seconds(2), [this] { return Step(); }) {}

Status ViewWatcher::Join() {
  watch_ = session_.Watch(etcd_key::kWatched, [this](const auto&, int64_t) { loop_.Wake(); });
  ARROW_RETURN_NOT_OK(
      session_.Commit({.changes = {{etcd_key::Node(self_.id), self_.Encode(), session_.lease()},
                                   {etcd_key::Seen(self_.id), "0", session_.lease()}}}));
  loop_.Wake();
  const auto has_joined = [&](const ClusterView& view) { return view.members.contains(self_.id); };
  while (!view_.Await(Millis(100), has_joined)) ARROW_RETURN_NOT_OK(loop_.error());
  return Status::OK();
}

Status ViewWatcher::AnnounceLeaving() {
  Member leaving = self_;
  leaving.leaving = true;
  return session_.Apply({etcd_key::Node(self_.id), leaving.Encode(), session_.lease()});
}

void ViewWatcher::Stop() {
  loop_.Stop();
  watch_.reset();
}

Status ViewWatcher::Step() {
  ARROW_ASSIGN_OR_RAISE(ClusterView loaded, ClusterView::Load(session_));
  const auto view = std::make_shared<const ClusterView>(std::move(loaded));
  if (!view->members.contains(self_.id)) {
    if (reported_version_ < 0 && session_.HasLease()) return Status::OK();  // It is joining.
    session_.Abandon(Error(Code::kFenced, "this node's lease in etcd has ended"));
    return Error(Code::kFenced, "this node is no longer a member");
  }
  // Applying this view would delete the tables that it lacks. A new session checks the store first.
  if (HasGoneBack(*view, *view_.Get())) {
    const Status cause = Error(Code::kFenced, "etcd has gone back in time");
    session_.Abandon(cause);
    return cause;
  }
  std::vector<Placement> changes = ChooseTiering(*view);
  // The catalog is read after the view, so it knows every table and schema that the view does.
  ARROW_RETURN_NOT_OK(
      host_.Reconcile(view->version != followed_version_, tiered_, view->held_table));
  followed_version_ = view->version;
  ARROW_RETURN_NOT_OK(ServeNewBuckets(*view));
  view_.Set(view);
  on_view_();

  for (const auto& [id, placement] : view->tiering) {
    const Slot& slot = placement.slots[0];
    if (slot.holder != self_.id || slot.released || !view->IsWantedElsewhere(slot)) continue;
    if (host_.IsTieringIdle(placement.table)) {
      changes.emplace_back(placement).slots[0].released = true;
    } else {
      loop_.Wake(Millis(50));
    }
  }
  ARROW_RETURN_NOT_OK(StorePlacements(session_, changes));
  const std::vector<Placement> wanted = host_.Wanted();
  // A plan that is older than a collection could name a session whose keys have gone.
  if (view->leader() == self_.id) {
    ARROW_RETURN_NOT_OK(
        StorePlacements(session_, Plan(*view, wanted), {{etcd_key::kCollected, view->collected}}));
    for (const int64_t id : view->together) {
      if (!view->buckets.contains(id))
        ARROW_RETURN_NOT_OK(session_.Apply({etcd_key::Together(id)}));
    }
  }
  return ReportSeen(*view, wanted);
}

std::vector<Placement> ViewWatcher::ChooseTiering(const ClusterView& view) {
  std::vector<Placement> claims;
  tiered_.clear();
  std::erase_if(claimed_, [&](const auto& entry) { return !view.tiering.contains(entry.first); });
  for (const auto& [id, placement] : view.tiering) {
    const TableId table = placement.table;
    const Slot& slot = placement.slots[0];
    const bool is_held = slot.holder == self_.id;
    if (is_held && view.IsWantedElsewhere(slot)) {
      // The release may arrive however late, so only a new claim lets this node go on.
      claimed_[table] = -1;
    } else if (is_held && !slot.released && slot.epoch == claimed_[table]) {
      tiered_.insert(table);
    } else if (is_held || (slot.target == self_.id && view.IsClaimable(slot))) {
      claims.emplace_back(placement).slots[0].Claim(self_.id);
      claimed_[table] = slot.epoch + 1;
    }
  }
  return claims;
}

Status ViewWatcher::ServeNewBuckets(const ClusterView& view) {
  std::erase_if(opened_, [&](int64_t id) { return !view.buckets.contains(id); });
  for (const auto& [id, placement] : view.buckets) {
    if (opened_.contains(id)) continue;
    for (size_t i = 0; i < placement.slots.size(); ++i) {
      if (placement.slots[i].holder != self_.id || placement.slots[i].epoch != 0) continue;
      const auto bucket = host_.Find(placement.BucketAt(i));
      if (!bucket) continue;  // It has been dropped.
      log_.SetServed(*bucket->log, true);
      if (bucket->keys == nullptr) continue;
      const Status loaded = bucket->keys->Load({}, bucket->key_table, bucket->keys->unloads());
      if (CodeOf(loaded) != Code::kCancelled) ARROW_RETURN_NOT_OK(loaded);
    }
    opened_.insert(id);
  }
  return Status::OK();
}

Status ViewWatcher::ReportSeen(const ClusterView& view, const std::vector<Placement>& wanted) {
  if (reported_version_ == view.version) return Status::OK();
  for (const Placement& placement : wanted) {
    const auto& stored = placement.kind == Placement::Kind::kTiering ? view.tiering : view.buckets;
    if (!stored.contains(placement.id()) && !CandidatesFor(view, placement.kind).empty())
      return Status::OK();  // The leader's plan will bring the next view.
  }
  ARROW_RETURN_NOT_OK(
      session_.Apply({etcd_key::Seen(self_.id), std::to_string(view.version), session_.lease()}));
  reported_version_ = view.version;
  return Status::OK();
}

}  // namespace tarn
