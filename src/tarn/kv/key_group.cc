#include "tarn/kv/key_group.h"

#include <algorithm>
#include <map>

#include "tarn/base/logging.h"
#include "tarn/kv/key_moves.h"

namespace tarn {
namespace {

// docs/formats/metadata.md describes these.
constexpr std::string_view kJavaHashName = "java";
constexpr std::string_view kRustHashName = "rust";

}  // namespace

KeyGroup::KeyGroup(Buckets buckets, const TableDescriptor& table, MetaStore& meta, KeyPeers* peers)
    : buckets_(std::move(buckets)),
      disputes_(KeyBuckets::For(table)),
      meta_(meta),
      peers_(peers),
      hash_key_(fmt::format("key-hash/{}", buckets_[0]->log().key().owner())),
      moved_key_(fmt::format("keys-moved/{}", buckets_[0]->log().key().owner())) {}

void KeyGroup::Put(BucketNumber bucket, KeyTablePtr table, SharedBytes batch, PutMode mode,
                   KeyBucket::PutDone done) {
  KeyBucket::Router router;
  if (disputes_) router = std::bind_front(&KeyGroup::Route, shared_from_this(), bucket, table);
  buckets_[bucket]->Put(std::move(table), std::move(batch), std::move(mode), std::move(done),
                        std::move(router));
}

Result<std::vector<KeyBucket*>> KeyGroup::Route(BucketNumber bucket, const KeyTablePtr& table,
                                                const KvBatch& batch) {
  std::vector<KeyBucket*> homes;
  for (size_t i = 0; i < batch.records.size(); ++i) {
    const auto disputed = disputes_->OfStoredKey(batch.records[i].key, bucket);
    if (!disputed) continue;
    const ClientHash used = disputed->java == bucket ? ClientHash::kJava : ClientHash::kRust;
    ARROW_ASSIGN_OR_RAISE(const auto hash, Hash(table, used));
    if (hash == used) continue;
    homes.resize(batch.records.size(), buckets_[bucket].get());
    homes[i] = buckets_[disputed->By(hash.value_or(used))].get();
  }
  if (!homes.empty()) ARROW_RETURN_NOT_OK(CheckAllHere());
  return homes;
}

Status KeyGroup::CheckAllHere() {
  if (peers_ == nullptr || std::ranges::all_of(buckets_, &KeyBucket::is_served))
    return Status::OK();
  const BucketKey& first = buckets_[0]->log().key();
  ARROW_RETURN_NOT_OK(peers_->KeepTogether(first));
  return Error(Code::kNotLeader, "the buckets of table {} are moving to one node; try again",
               first.table);
}

Result<BucketNumber> KeyGroup::HomeOf(const std::optional<DisputedBuckets>& disputed,
                                      BucketNumber bucket, const KeyTablePtr& table) {
  if (!disputed) return bucket;
  ARROW_ASSIGN_OR_RAISE(const auto hash, Hash(table, std::nullopt));
  return hash ? disputed->By(*hash) : bucket;
}

Result<FoundValues> KeyGroup::Get(BucketNumber bucket, const KeyTablePtr& table,
                                  std::span<const std::string_view> keys, size_t& capacity) {
  if (!disputes_) return buckets_[bucket]->Get(keys, capacity);
  std::map<int32_t, std::vector<size_t>> positions;  // By bucket.
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto disputed = disputes_->OfStoredKey(keys[i], bucket);
    ARROW_ASSIGN_OR_RAISE(const BucketNumber home, HomeOf(disputed, bucket, table));
    // A group without a hash has never held a disputed key, and asking again would cost a read of
    // the metadata store for each key.
    if (disputed && !hash_.load()) return buckets_[bucket]->Get(keys, capacity);
    positions[home].push_back(i);
  }
  FoundValues values(keys.size());
  for (const auto& [home, own] : positions) {
    std::vector<std::string_view> asked(own.size());
    for (size_t i = 0; i < own.size(); ++i) asked[i] = keys[own[i]];
    auto found = buckets_[home]->Get(asked, capacity);
    if (peers_ != nullptr && home != bucket && IsUnavailable(found.status()))
      found = peers_->Get(buckets_[home]->log().key(), asked, capacity);
    ARROW_RETURN_NOT_OK(found);
    for (size_t i = 0; i < own.size(); ++i) values[own[i]] = std::move((*found)[i]);
  }
  return values;
}

Result<std::vector<std::string>> KeyGroup::GetByPrefix(BucketNumber bucket,
                                                       const KeyTablePtr& table,
                                                       std::string_view prefix, size_t max_bytes) {
  ARROW_ASSIGN_OR_RAISE(
      const BucketNumber home,
      HomeOf(disputes_ ? disputes_->OfBucketKey(prefix, bucket) : std::nullopt, bucket, table));
  auto found = buckets_[home]->GetByPrefix(prefix, INT64_MAX, max_bytes);
  if (peers_ == nullptr || home == bucket || !IsUnavailable(found.status())) return found;
  return peers_->GetByPrefix(buckets_[home]->log().key(), prefix, max_bytes);
}

Result<std::optional<ClientHash>> KeyGroup::Hash(const KeyTablePtr& table,
                                                 std::optional<ClientHash> proposed) {
  // Keys can also come from a lake, so the stored ones are looked at again before a hash is chosen.
  if (!hash_.load())
    ARROW_RETURN_NOT_OK(is_examined_ && !proposed ? ReadHash() : Examine(table, proposed));
  return hash_.load();
}

Status KeyGroup::ReadHash() {
  ARROW_ASSIGN_OR_RAISE(const auto entry, meta_.Get(hash_key_));
  if (!entry) return Status::OK();
  if (entry->value != kJavaHashName && entry->value != kRustHashName)
    return Error(Code::kInvalidTable, "the metadata key '{}' is damaged", hash_key_);
  hash_ = entry->value == kJavaHashName ? ClientHash::kJava : ClientHash::kRust;
  return Status::OK();
}

Status KeyGroup::RecordHash(ClientHash hash) {
  const std::string name(hash == ClientHash::kJava ? kJavaHashName : kRustHashName);
  // If another thread or node comes first, its choice counts.
  ARROW_RETURN_NOT_OK(meta_.Commit({{{hash_key_, 0}}, {{hash_key_, name}}}));
  return ReadHash();
}

Status KeyGroup::Examine(const KeyTablePtr& table, std::optional<ClientHash> proposed) {
  if (!disputes_) return Status::OK();
  // A large table takes a while, and the threads that wait for it serve other tables too.
  const std::unique_lock lock(examine_mutex_, Millis(250));
  if (!lock) {
    return Error(Code::kRecovering, "the keys of {} are being checked; try again",
                 table->info().path.ToString());
  }
  if (!hash_.load()) ARROW_RETURN_NOT_OK(ReadHash());
  if (!hash_.load()) ARROW_RETURN_NOT_OK(ExamineKeys(table, proposed));
  is_examined_ = true;
  return Status::OK();
}

Status KeyGroup::ExamineKeys(const KeyTablePtr& table, std::optional<ClientHash> proposed) {
  // With more rows than this the group takes a hash even if none of them is disputed, so that they
  // are not read again at each start.
  constexpr int64_t kRowsToReadAgain = 10'000;
  ARROW_ASSIGN_OR_RAISE(const KeyCensus census, TakeCensus(buckets_, *disputes_));
  if (census.java + census.rust == 0) {
    if (!proposed && census.rows <= kRowsToReadAgain) return Status::OK();
    return RecordHash(proposed.value_or(ClientHash::kJava));
  }
  // Moves only add to the majority, so a run that follows a crash makes the same choice.
  const ClientHash hash = census.rust > census.java ? ClientHash::kRust : ClientHash::kJava;
  if (const int64_t strays = std::min(census.java, census.rust); strays > 0) {
    ARROW_RETURN_NOT_OK(CheckAllHere());
    ARROW_RETURN_NOT_OK(meta_.Apply({moved_key_, ""}));
    ARROW_ASSIGN_OR_RAISE(const int64_t merged, MoveKeys(buckets_, *disputes_, table, hash));
    LogInfo(
        "moved {} keys of {} to the buckets that its other keys' hash gives; {} of them had a "
        "second row there, and now have one",
        strays, table->info().path.ToString(), merged);
  }
  return RecordHash(hash);
}

Result<bool> KeyGroup::HasMovedKeys() {
  if (!disputes_) return false;
  ARROW_ASSIGN_OR_RAISE(const auto entry, meta_.Get(moved_key_));
  return entry.has_value();
}

Status KeyGroup::RewriteDisputedKeys(const KeyTablePtr& table) {
  ARROW_RETURN_NOT_OK(CheckAllHere());
  ARROW_RETURN_NOT_OK(RewriteKeys(buckets_, *disputes_, table));
  return meta_.Apply({moved_key_});
}

Status KeyGroup::Forget() {
  if (!disputes_) return Status::OK();
  return meta_.Commit({.changes = {{hash_key_}, {moved_key_}}}).status();
}

}  // namespace tarn
