#include "tarn/cluster/view.h"

#include <nlohmann/json.hpp>

#include "tarn/base/bytes.h"
#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

constexpr uint8_t kPlacementVersion = 1;

Result<Member> DecodeMember(const MetaStore::Entry& entry) {
  const Json json = Json::parse(entry.value);
  Member member{{json.at("id")}, {}, json.at("stores"), json.at("tiers"), json.at("leaving")};
  ARROW_ASSIGN_OR_RAISE(member.peer_address, Address::Parse(json.at("peer").get<std::string>()));
  for (const auto& [name, address] : json.at("listeners").items()) {
    ARROW_ASSIGN_OR_RAISE(member.addresses[name], Address::Parse(address.get<std::string>()));
  }
  return member;
}

Result<Placement> DecodePlacement(const MetaStore::Entry& entry, Placement::Kind kind) {
  ByteReader reader(entry.value);
  if (const auto version = reader.Get<uint8_t>(); version != kPlacementVersion) {
    return Error(Code::kUnsupportedVersion,
                 "etcd's key '{}' has format version {}, and this Tarn reads {}; upgrade Tarn",
                 entry.key, version, kPlacementVersion);
  }
  Placement placement{
      kind, TableId(reader.Get<int64_t>()), PartitionId(reader.Get<int64_t>()), {}, entry.revision};
  const auto next = [&] { return static_cast<int32_t>(reader.GetVarint()); };
  while (reader.ok() && reader.remaining() > 0) {
    Slot& slot = placement.slots.emplace_back(Slot{next(), next(), next()});
    slot.released = slot.epoch % 2 == 1;
    slot.epoch /= 2;
  }
  if (reader.ok() && !placement.slots.empty()) return placement;
  return Error(Code::kCorrupt, "etcd's key '{}' is damaged", entry.key);
}

Status TakeEntry(const MetaStore::Entry& entry, ClusterView& view) {
  if (entry.key == etcd_key::kVersion) view.version = entry.revision;
  if (entry.key == etcd_key::kCollected) view.collected = entry.revision;
  if (entry.key == etcd_key::kHold)
    view.held_table = TableId(ParseNumber<int64_t>(entry.value).value());
  if (const std::string_view prefix = etcd_key::kTogether; entry.key.starts_with(prefix))
    view.together.insert(ParseNumber<int64_t>(entry.key.substr(prefix.size())).value());
  if (entry.key.starts_with(etcd_key::kNodes)) {
    ARROW_ASSIGN_OR_RAISE(const Member member, DecodeMember(entry));
    view.members[member.id] = member;
  }
  const bool is_tiering = entry.key.starts_with(etcd_key::kTiering);
  if (is_tiering || entry.key.starts_with(etcd_key::kBuckets)) {
    ARROW_ASSIGN_OR_RAISE(
        Placement placement,
        DecodePlacement(entry, is_tiering ? Placement::Kind::kTiering : Placement::Kind::kBuckets));
    const int64_t id = placement.id();
    (is_tiering ? view.tiering : view.buckets)[id] = std::move(placement);
  }
  return Status::OK();
}

}  // namespace

std::string Member::Encode() const {
  Json listeners = Json::object();
  for (const auto& [name, address] : addresses) listeners[name] = address.ToString();
  return DumpJson({{"id", id},
                   {"listeners", listeners},
                   {"peer", peer_address.ToString()},
                   {"stores", stores},
                   {"tiers", tiers},
                   {"leaving", leaving}});
}

MetaStore::Change Placement::AsChange() const {
  MetaStore::Change change{
      fmt::format("{}{}", kind == Kind::kTiering ? etcd_key::kTiering : etcd_key::kBuckets, id())};
  if (slots.empty()) return change;
  std::string& bytes = change.value.emplace(1, kPlacementVersion);
  Put(bytes, table);
  Put(bytes, partition);
  for (const Slot& slot : slots) {
    for (const int32_t number : {slot.holder, slot.target, 2 * slot.epoch + int{slot.released}})
      PutVarint(bytes, number);
  }
  return change;
}

Result<ClusterView> ClusterView::Load(MetaStore& store) {
  ARROW_ASSIGN_OR_RAISE(const auto entries, store.List(etcd_key::kWatched));
  ClusterView view;
  for (const MetaStore::Entry& entry : entries)
    ARROW_RETURN_NOT_OK(
        Catching(Code::kCorrupt, entry.key, [&] { return TakeEntry(entry, view); }));
  return view;
}

const Slot* ClusterView::SlotOf(const BucketKey& bucket) const {
  const auto found = buckets.find(bucket.owner());
  if (found == buckets.end() || bucket.id.bucket >= std::ssize(found->second.slots)) return nullptr;
  return &found->second.slots[bucket.id.bucket];
}

bool ClusterView::IsWantedElsewhere(const Slot& slot) const {
  const auto target = members.find(slot.target);
  return slot.target != slot.holder && target != members.end() && !target->second.leaving;
}

const Member* ClusterView::NodeOf(const Slot* slot) const {
  if (slot == nullptr) return nullptr;
  auto found = members.find(IsClaimable(*slot) ? slot->target : slot->holder);
  if (found == members.end()) found = members.find(slot->holder);
  return found == members.end() ? nullptr : &found->second;
}

Status StorePlacements(MetaStore& store, const std::vector<Placement>& placements,
                       const std::vector<std::pair<std::string, int64_t>>& also) {
  // etcd takes 128 changes and 1.5 MiB.
  constexpr size_t kMostChanges = 100;
  constexpr size_t kMostBytes = 256 << 10;
  MetaStore::Transaction transaction{also};
  size_t bytes = 0;
  for (const Placement& placement : placements) {
    const MetaStore::Change& change = transaction.changes.emplace_back(placement.AsChange());
    transaction.expect.emplace_back(change.key, placement.revision);
    bytes += change.value ? change.value->size() : 0;
    if (transaction.changes.size() < kMostChanges && bytes < kMostBytes &&
        &placement != &placements.back())
      continue;
    ARROW_RETURN_NOT_OK(store.Commit(std::exchange(transaction, {also})));
    bytes = 0;
  }
  return Status::OK();
}

CurrentView::Ptr CurrentView::Get() const {
  const MutexLock lock(mutex_);
  return view_;
}

void CurrentView::Set(Ptr view) {
  const MutexLock lock(mutex_);
  view_ = std::move(view);
  changed_.notify_all();
}

bool CurrentView::Await(Millis timeout,
                        const std::function<bool(const ClusterView&)>& holds) const {
  MutexLock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&]() REQUIRES(mutex_) { return holds(*view_); });
}

}  // namespace tarn
