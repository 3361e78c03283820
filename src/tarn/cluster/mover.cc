#include "tarn/cluster/mover.h"

#include <algorithm>
#include <utility>

#include "tarn/store/request_scope.h"

namespace tarn {

using LogRole = BucketLog::Role;

Mover::Mover(Dependencies dependencies, Millis interval)
    : deps_(dependencies),
      self_(dependencies.session.id()),
      interval_(interval),
      loop_("mover", "move buckets or publish them", std::min(interval, Millis(500)),
            [this] { return Step(); }) {}

std::set<int64_t> Mover::PlacementsToSurvey(const ClusterView& view,
                                            const ClusterView& before) const {
  std::set<int64_t> ids = view.ChangedSince(before, Placement::Kind::kBuckets);
  for (const auto& [key, arrival] : arrivals_) ids.insert(key.owner());
  for (const auto& [key, epoch] : claims_) ids.insert(key.owner());
  std::erase_if(ids, [&](int64_t id) { return view.buckets.Find(id) == nullptr; });
  return ids;
}

Status Mover::Step() {
  const RequestScope scope(Purpose::kJournal);  // Writes wait for a move.
  const CurrentView::Ptr view = deps_.view.Get();
  CurrentView::Ptr before = std::exchange(surveyed_, nullptr);
  if (before == nullptr) before = std::make_shared<ClusterView>();
  const auto is_dropped = [&](const auto& entry) { return view->SlotOf(entry.first) == nullptr; };
  std::erase_if(arrivals_, is_dropped);
  std::erase_if(claims_, is_dropped);
  Agenda agenda;
  Status status;
  for (const int64_t id : PlacementsToSurvey(*view, *before)) {
    const Placement& placement = *view->buckets.Find(id);
    for (size_t i = 0; i < placement.slots.size(); ++i) {
      const Slot& slot = placement.slots[i];
      const BucketKey key = placement.BucketAt(i);
      if (slot.holder != self_ && slot.target != self_ && !arrivals_.contains(key) &&
          !claims_.contains(key))
        continue;
      if (const auto bucket = deps_.host.Find(key)) status &= Survey(*view, slot, *bucket, agenda);
    }
  }
  deps_.keys.Restore(agenda.served);

  if (!agenda.leaving.empty()) {
    // Writers wait while the next owner reads the journal, so a checkpoint shortens it first.
    if (IsJournalLong(8)) status &= Publish();
    for (const HostedBucket& bucket : agenda.leaving) {
      deps_.log.SetServed(*bucket.log, false);
      claims_[bucket.log->key()] = -1;
    }
    ARROW_RETURN_NOT_OK(Store(*view));
  }
  // One holder's damage must not keep the buckets of another waiting.
  for (const auto& [holder, buckets] : agenda.arriving) status &= Adopt(*view, holder, buckets);
  const bool has_arrivals =
      std::ranges::any_of(arrivals_, [](const auto& entry) { return !entry.second.published; });
  if (has_arrivals || IsJournalLong(1) || UptimeMs() - published_ms_ >= interval_.count()) {
    const RequestScope publishing(has_arrivals ? Purpose::kJournal : Purpose::kMaintenance);
    status &= Publish();
  }
  status &= Store(*view);
  if (status.ok()) surveyed_ = view;
  return status;
}

Status Mover::Survey(const ClusterView& view, const Slot& slot, const HostedBucket& bucket,
                     Agenda& agenda) {
  const BucketKey& key = bucket.log->key();
  if (slot.holder == self_) {
    arrivals_.erase(key);
    const auto claim = claims_.find(key);
    if (view.IsWantedElsewhere(slot)) {
      if (claim == claims_.end() || claim->second >= 0) agenda.leaving.push_back(bucket);
    } else if (claim != claims_.end() && claim->second == slot.epoch && !slot.released) {
      claims_.erase(claim);
      deps_.log.SetServed(*bucket.log, true);
      agenda.served.push_back(bucket);
    }
    return Status::OK();
  }
  const bool is_coming = slot.target == self_ && view.IsClaimable(slot);
  if (bucket.log->role() != LogRole::kElsewhere) {
    const auto arrival = arrivals_.find(key);
    if (is_coming && arrival != arrivals_.end() && arrival->second.source.epoch == slot.epoch)
      return Status::OK();
    // The slot has changed since any claim of this node's, which therefore can no longer win.
    arrivals_.erase(key);
    claims_.erase(key);
    if (bucket.keys) bucket.keys->Unload();
    ARROW_RETURN_NOT_OK(deps_.log.Evict(bucket.log));
  }
  if (is_coming) agenda.arriving[slot.holder].push_back(bucket);
  return Status::OK();
}

Status Mover::Adopt(const ClusterView& view, int32_t holder,
                    const std::vector<HostedBucket>& buckets) {
  std::map<BucketKey, BucketCheckpoint> checkpoints;
  for (const HostedBucket& bucket : buckets)
    checkpoints[bucket.log->key()].stored.end_offset = bucket.first_offset;
  const bool ended = !view.members.contains(holder);
  ARROW_RETURN_NOT_OK(WithContext(deps_.logs.Read(holder, ended, checkpoints),
                                  fmt::format("the buckets of node {} cannot be read", holder)));
  for (const HostedBucket& bucket : buckets) {
    const BucketKey& key = bucket.log->key();
    arrivals_[key] = {*view.SlotOf(key)};
    ARROW_RETURN_NOT_OK(deps_.log.Adopt(bucket.log, std::move(checkpoints.at(key))));
  }
  LogInfo("taking {} buckets from node {}, which has {}", buckets.size(), holder,
          ended ? "gone" : "released them");
  return Status::OK();
}

bool Mover::IsJournalLong(uint64_t fraction) const {
  constexpr ObjectJournal::Totals kLimit{1024, 128 << 20};
  const ObjectJournal::Totals tail = deps_.journal.tail();
  return tail.groups >= kLimit.groups / fraction || tail.bytes >= kLimit.bytes / fraction;
}

Status Mover::Publish() {
  const ObjectJournal::Totals totals = deps_.journal.totals();
  auto checkpoint = deps_.offloader.TakeCheckpoint();
  if (CodeOf(checkpoint.status()) == Code::kStale) checkpoint = deps_.offloader.TakeCheckpoint();
  // The disk is only a cache, and a new start gets rid of its damage.
  if (CodeOf(checkpoint.status()) == Code::kCorrupt) deps_.session.Abandon(checkpoint.status());
  ARROW_RETURN_NOT_OK(checkpoint);
  ARROW_RETURN_NOT_OK(deps_.logs.Publish(*checkpoint));
  deps_.offloader.Settle(*checkpoint);
  for (auto& [key, arrival] : arrivals_) arrival.published = true;
  deps_.journal.MarkCovered(totals);
  published_ms_ = UptimeMs();
  return Status::OK();
}

Status Mover::Store(const ClusterView& view) {
  std::map<int64_t, Placement> changed;
  const auto change = [&](const BucketKey& key) -> Slot& {
    return changed.try_emplace(key.owner(), *view.buckets.Find(key.owner()))
        .first->second.slots[key.id.bucket];
  };
  for (const auto& [key, arrival] : arrivals_) {
    if (arrival.published) claims_[key] = arrival.source.epoch + 1;
  }
  for (auto& [key, epoch] : claims_) {
    const Slot& slot = *view.SlotOf(key);
    const auto bucket = deps_.host.Find(key);
    if (!bucket) continue;
    if (slot.holder != self_) {
      if (arrivals_.contains(key)) change(key).Claim(self_);
    } else if (!view.IsWantedElsewhere(slot)) {
      epoch = slot.epoch + 1;
      change(key).Claim(self_);
    } else if (bucket->log->held_offset() < bucket->log->held_end_offset()) {
      loop_.Wake(Millis(deps_.journal.error().ok() ? 5 : 250));
    } else if (!slot.released) {
      change(key).released = true;
    }
  }
  std::vector<Placement> placements;
  placements.reserve(changed.size());
  for (auto& [id, placement] : changed) placements.push_back(std::move(placement));
  return StorePlacements(deps_.session, placements);
}

}  // namespace tarn
