#include "tarn/cluster/view_watcher.h"

#include <utility>

#include "tarn/cluster/etcd_keys.h"

namespace tarn {

ViewWatcher::ViewWatcher(EtcdStore& etcd, NodeSession& session, Member self, ClusterHost& host,
                         int64_t loaded_version, LogStore& log, CurrentView& view,
                         std::function<void()> on_view)
    : session_(session),
      self_(std::move(self)),
      host_(host),
      log_(log),
      view_(view),
      on_view_(std::move(on_view)),
      source_(etcd),
      followed_version_(loaded_version),
      loop_("follower", "follow the cluster", ViewSource::kCheckInterval,
            [this] { return Step(); }) {}

Status ViewWatcher::Join() {
  ARROW_RETURN_NOT_OK(
      session_.Commit({.changes = {{etcd_key::Node(self_.id), self_.Encode(), session_.lease()},
                                   {etcd_key::Seen(self_.id), "0", session_.lease()}}}));
  // The first view is read after this commit, so each has this node until its lease ends.
  source_.Start([this] { loop_.Wake(); });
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
  source_.Stop();
}

Status ViewWatcher::Step() {
  const bool knows_catalog_keys = std::exchange(knows_catalog_keys_, false);
  auto next = source_.Read();
  // Applying an older view would delete the tables that it lacks. A new session checks the store
  // first.
  if (CodeOf(next.status()) == Code::kFenced) session_.Abandon(next.status());
  ARROW_RETURN_NOT_OK(next);
  const CurrentView::Ptr view = next->view, before = view_.Get();
  if (!view->members.contains(self_.id)) {
    session_.Abandon(Error(Code::kFenced, "this node's lease in etcd has ended"));
    return Error(Code::kFenced, "this node is no longer a member");
  }
  TableUpdate update{.held_table = view->held_table};
  if (view->version != followed_version_) update.catalog_since = followed_version_;
  if (knows_catalog_keys) update.catalog_keys = std::move(next->catalog_keys);
  for (const int64_t id : view->ChangedSince(*before, Placement::Kind::kTiering))
    unsettled_.emplace(id);
  std::vector<Placement> claims = ChooseTiering(*view, update.tiers);
  // The catalog is read after the view, so it knows every table and schema that the view does.
  ARROW_RETURN_NOT_OK(host_.Reconcile(update));
  followed_version_ = view->version;
  knows_catalog_keys_ = true;
  ARROW_RETURN_NOT_OK(ServeNewBuckets(*view, *before));
  for (const auto& [table, placements] : host_.TakeWanted()) planner_.Want(table, placements);
  planner_.Follow(*view, *before);
  if (view != before) {
    view_.Set(view);
    on_view_();
  }

  ARROW_RETURN_NOT_OK(MoveTiering(*view, std::move(claims)));
  if (view->leader() == self_.id) ARROW_RETURN_NOT_OK(Lead(*view));
  return ReportSeen(*view);
}

Status ViewWatcher::Lead(const ClusterView& view) {
  // A plan that is older than a collection could name a session whose keys have gone.
  ARROW_RETURN_NOT_OK(
      StorePlacements(session_, planner_.Next(view), {{etcd_key::kCollected, view.collected}}));
  for (const int64_t id : view.together) {
    if (view.buckets.Find(id) == nullptr)
      ARROW_RETURN_NOT_OK(session_.Apply({etcd_key::Together(id)}));
  }
  return Status::OK();
}

Status ViewWatcher::MoveTiering(const ClusterView& view, std::vector<Placement> changes) {
  // A change may lose with the others of its transaction, so it is settled only once it shows.
  std::set<TableId> unsettled;
  for (const TableId table : unsettled_) {
    const Placement* placement = view.tiering.Find(table);
    if (placement == nullptr) continue;
    const Slot& slot = placement->slots[0];
    if (slot.holder != self_.id || slot.released || !view.IsWantedElsewhere(slot)) continue;
    if (host_.IsTieringIdle(table)) {
      changes.emplace_back(*placement).slots[0].released = true;
    } else {
      unsettled.insert(table);
      loop_.Wake(Millis(50));
    }
  }
  for (const Placement& placement : changes) unsettled.insert(placement.table);
  unsettled_ = std::move(unsettled);
  return StorePlacements(session_, changes);
}

std::vector<Placement> ViewWatcher::ChooseTiering(const ClusterView& view,
                                                  std::map<TableId, bool>& tiers) {
  std::vector<Placement> claims;
  for (const TableId table : unsettled_) {
    tiers[table] = false;
    const Placement* placement = view.tiering.Find(table);
    if (placement == nullptr) {
      claimed_.erase(table);
      continue;
    }
    const Slot& slot = placement->slots[0];
    const bool is_held = slot.holder == self_.id;
    if (is_held && view.IsWantedElsewhere(slot)) {
      // The release may arrive however late, so only a new claim lets this node go on.
      claimed_[table] = -1;
    } else if (is_held && !slot.released && slot.epoch == claimed_[table]) {
      tiers[table] = true;
    } else if (is_held || (slot.target == self_.id && view.IsClaimable(slot))) {
      claims.emplace_back(*placement).slots[0].Claim(self_.id);
      claimed_[table] = slot.epoch + 1;
    }
  }
  return claims;
}

Status ViewWatcher::ServeNewBuckets(const ClusterView& view, const ClusterView& before) {
  for (const int64_t id : view.buckets.ChangedSince(before.buckets)) {
    if (before.buckets.Find(id) != nullptr) continue;
    const Placement& placement = *view.buckets.Find(id);
    for (size_t i = 0; i < placement.slots.size(); ++i) {
      if (placement.slots[i].holder != self_.id || placement.slots[i].epoch != 0) continue;
      const auto bucket = host_.Find(placement.BucketAt(i));
      if (!bucket) continue;  // It has been dropped.
      log_.SetServed(*bucket->log, true);
      if (bucket->keys == nullptr) continue;
      const Status loaded = bucket->keys->Load({}, bucket->key_table, bucket->keys->unloads());
      if (CodeOf(loaded) != Code::kCancelled) ARROW_RETURN_NOT_OK(loaded);
    }
  }
  return Status::OK();
}

Status ViewWatcher::ReportSeen(const ClusterView& view) {
  // Where a placement is missing, the leader's plan will bring the next view.
  if (reported_version_ == view.version || !planner_.IsAllPlaced(view)) return Status::OK();
  ARROW_RETURN_NOT_OK(
      session_.Apply({etcd_key::Seen(self_.id), std::to_string(view.version), session_.lease()}));
  reported_version_ = view.version;
  return Status::OK();
}

}  // namespace tarn
