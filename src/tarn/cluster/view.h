#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/meta/meta_store.h"
#include "tarn/meta/ownership.h"

namespace tarn {

/// A node whose lease is alive.
struct Member : NodeInfo {
  Address peer_address;
  bool stores = true;
  bool tiers = true;
  bool leaving = false;

  std::string Encode() const;
};

/// Who has a bucket, or a table's tiering. The leader sets `target`. The holder alone can release
/// it, and another node can claim it only once it is released or its holder's lease has ended.
struct Slot {
  int32_t holder = 0;
  int32_t target = 0;
  int32_t epoch = 0;  ///< Rises with each claim.
  bool released = false;

  void Claim(int32_t node) { *this = {node, target, epoch + 1}; }
  bool operator==(const Slot&) const = default;
};

/// One key of etcd: the slots of a table's or a partition's buckets, or the one of a table's
/// tiering.
struct Placement {
  enum class Kind { kBuckets, kTiering };

  Kind kind = Kind::kBuckets;
  TableId table;
  PartitionId partition = kNoPartition;
  std::vector<Slot> slots;  ///< With none, the key is to be deleted.
  int64_t revision = 0;

  BucketKey BucketAt(size_t slot) const {
    return {table, {partition, BucketNumber(static_cast<int32_t>(slot))}};
  }
  int64_t id() const { return BucketAt(0).owner(); }
  MetaStore::Change AsChange() const;
};

/// The placements of one kind, by Placement::id. They lie in pages that copies share, so to copy
/// them, or to find what has changed, takes little time however many there are.
class Placements {
 public:
  /// Null if there is none.
  const Placement* Find(int64_t id) const;
  bool empty() const { return pages_.empty(); }
  /// In order of id.
  auto All() const {
    return pages_ | std::views::transform(&PageOf) | std::views::join | std::views::values;
  }
  /// By node, how many slots have it as their target. No count is 0.
  const std::map<int32_t, int64_t>& targets() const { return targets_; }
  /// The ids of those that were added, changed or removed.
  std::set<int64_t> ChangedSince(const Placements& before) const;

  /// With no slots, it removes the placement.
  void Store(int64_t id, Placement placement);

 private:
  using Page = std::map<int64_t, Placement>;
  using Pages = std::map<int64_t, std::shared_ptr<const Page>>;

  static const Page& PageOf(const Pages::value_type& entry) { return *entry.second; }

  Pages pages_;
  std::map<int32_t, int64_t> targets_;
};

/// The cluster as of one revision of etcd.
struct ClusterView {
  std::map<int32_t, Member> members;
  Placements buckets, tiering;
  std::set<int64_t> together;     ///< Those of `buckets` whose slots all belong on one node.
  int64_t version = 0;            ///< Changes with each commit that all nodes must apply.
  int64_t changed = 0;            ///< Changes with each commit to any of these.
  int64_t collected = 0;          ///< Changes before a session is collected.
  TableId held_table = kNoTable;  ///< None of its rows may expire.

  static Result<ClusterView> Load(MetaStore& store);
  /// Takes the change of one key.
  Status Apply(const MetaStore::Change& change, int64_t revision);

  const Placements& Of(Placement::Kind kind) const {
    return kind == Placement::Kind::kTiering ? tiering : buckets;
  }
  /// The ids of the placements that may ask for something else than they did in an earlier view.
  std::set<int64_t> ChangedSince(const ClusterView& before, Placement::Kind kind) const;

  /// The oldest member, which plans and collects. Nothing breaks if two nodes think they are.
  int32_t leader() const { return members.empty() ? 0 : members.begin()->first; }
  /// Null if there is none yet.
  const Slot* SlotOf(const BucketKey& bucket) const;
  bool IsClaimable(const Slot& slot) const {
    return slot.released || !members.contains(slot.holder);
  }
  /// Whether the holder is to let go.
  bool IsWantedElsewhere(const Slot& slot) const;
  /// The member that has the slot or is about to, or null.
  const Member* NodeOf(const Slot* slot) const;
};

/// Stores each placement unless it has changed since it was read, and `also` holds. One that loses
/// is no error: whoever won has caused a new view.
Status StorePlacements(MetaStore& store, const std::vector<Placement>& placements,
                       const std::vector<std::pair<std::string, int64_t>>& also = {});

/// The last view that this node has applied. Thread-safe.
class CurrentView {
 public:
  using Ptr = std::shared_ptr<const ClusterView>;

  Ptr Get() const;
  void Set(Ptr view);
  /// Tells whether `holds` came true in time.
  bool Await(Millis timeout, const std::function<bool(const ClusterView&)>& holds) const;

 private:
  mutable Mutex mutex_;
  mutable std::condition_variable changed_;
  Ptr view_ GUARDED_BY(mutex_) = std::make_shared<ClusterView>();
};

}  // namespace tarn
