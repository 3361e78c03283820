#include "tarn/cluster/view.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "tarn/base/bytes.h"
#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

constexpr uint8_t kPlacementVersion = 1;
constexpr int64_t kIdsInPage = 64;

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

/// The number that follows `prefix` in the key, if the key has that prefix.
std::optional<int64_t> NumberAfter(std::string_view prefix, std::string_view key) {
  if (!key.starts_with(prefix)) return std::nullopt;
  return ParseNumber<int64_t>(key.substr(prefix.size()));
}

Status TakeChange(const MetaStore::Change& change, int64_t revision, ClusterView& view) {
  const bool exists = change.value.has_value();
  const MetaStore::Entry entry{change.key, change.value.value_or(""), exists ? revision : 0};
  if (entry.key == etcd_key::kVersion) view.version = entry.revision;
  if (entry.key == etcd_key::kChanged) view.changed = entry.revision;
  if (entry.key == etcd_key::kCollected) view.collected = entry.revision;
  if (entry.key == etcd_key::kHold)
    view.held_table = exists ? TableId(ParseNumber<int64_t>(entry.value).value()) : kNoTable;
  if (const auto id = NumberAfter(etcd_key::kTogether, entry.key)) {
    view.together.erase(*id);
    if (exists) view.together.insert(*id);
  }
  if (const auto id = NumberAfter(etcd_key::kNodes, entry.key)) {
    view.members.erase(static_cast<int32_t>(*id));
    if (!exists) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Member member, DecodeMember(entry));
    view.members[member.id] = member;
  }
  const bool is_tiering = entry.key.starts_with(etcd_key::kTiering);
  if (const auto id =
          NumberAfter(is_tiering ? etcd_key::kTiering : etcd_key::kBuckets, entry.key)) {
    const auto kind = is_tiering ? Placement::Kind::kTiering : Placement::Kind::kBuckets;
    Placement placement;
    if (exists) ARROW_RETURN_NOT_OK(DecodePlacement(entry, kind).Value(&placement));
    const int64_t stored_id = exists ? placement.id() : *id;
    (is_tiering ? view.tiering : view.buckets).Store(stored_id, std::move(placement));
  }
  return Status::OK();
}

}  // namespace

const Placement* Placements::Find(int64_t id) const {
  const auto page = pages_.find(id / kIdsInPage);
  if (page == pages_.end()) return nullptr;
  const auto found = page->second->find(id);
  return found == page->second->end() ? nullptr : &found->second;
}

std::set<int64_t> Placements::ChangedSince(const Placements& before) const {
  std::set<int64_t> ids;
  for (const auto& [one, other] : {std::pair(this, &before), std::pair(&before, this)}) {
    for (const auto& [number, page] : one->pages_) {
      const auto twin = other->pages_.find(number);
      if (twin != other->pages_.end() && twin->second == page) continue;
      for (const auto& [id, placement] : *page) {
        const Placement* there = other->Find(id);
        if (there == nullptr || there->revision != placement.revision) ids.insert(id);
      }
    }
  }
  return ids;
}

void Placements::Store(int64_t id, Placement placement) {
  std::shared_ptr<const Page>& shared = pages_[id / kIdsInPage];
  Page page = shared == nullptr ? Page() : *shared;
  if (const auto old = page.extract(id)) {
    for (const Slot& slot : old.mapped().slots) --targets_[slot.target];
  }
  for (const Slot& slot : placement.slots) ++targets_[slot.target];
  std::erase_if(targets_, [](const auto& count) { return count.second == 0; });
  if (!placement.slots.empty()) page.emplace(id, std::move(placement));
  if (page.empty()) {
    pages_.erase(id / kIdsInPage);
  } else {
    shared = std::make_shared<const Page>(std::move(page));
  }
}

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
    ARROW_RETURN_NOT_OK(view.Apply({entry.key, entry.value}, entry.revision));
  return view;
}

Status ClusterView::Apply(const MetaStore::Change& change, int64_t revision) {
  return Catching(Code::kCorrupt, change.key, [&] { return TakeChange(change, revision, *this); });
}

std::set<int64_t> ClusterView::ChangedSince(const ClusterView& before, Placement::Kind kind) const {
  std::set<int64_t> ids = Of(kind).ChangedSince(before.Of(kind));
  const auto is_same = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.leaving == other.second.leaving;
  };
  if (std::ranges::equal(members, before.members, is_same)) return ids;
  for (const Placement& placement : Of(kind).All()) ids.insert(placement.id());
  return ids;
}

const Slot* ClusterView::SlotOf(const BucketKey& bucket) const {
  const Placement* found = buckets.Find(bucket.owner());
  if (found == nullptr || bucket.id.bucket >= std::ssize(found->slots)) return nullptr;
  return &found->slots[bucket.id.bucket];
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
