#include "tarn/paimon/hash_index.h"

#include <algorithm>
#include <unordered_map>

#include <arrow/buffer.h>

#include "tarn/model/paimon_options.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::paimon {
namespace {

HashFiles HashFilesOf(const TableState& state, const std::string& partition) {
  const HashFiles& all = state.contents.hash_files();
  return {all.lower_bound({partition, 0}), all.upper_bound({partition, INT32_MAX})};
}

}  // namespace

BucketFiller::BucketFiller(const Properties& options)
    : target_(paimon_option::kBucketRows.Number(options)),
      stride_(static_cast<int32_t>(paimon_option::kInitialBuckets.Number(options))),
      limit_(static_cast<int32_t>(paimon_option::kMaxBuckets.Number(options))) {
  if (limit_ <= 0) limit_ = paimon_option::kMostBuckets;
  stride_ = std::min(stride_, limit_);
}

int32_t BucketFiller::Take(int32_t hash) {
  const int32_t first = BucketOfHash(hash, stride_);
  int32_t& filling = filling_.try_emplace(first, first).first->second;
  while (filling < limit_ && counts_[filling] >= target_) filling += stride_;
  // When all are full, they grow evenly.
  const int32_t bucket = filling < limit_ ? filling : BucketOfHash(hash, limit_);
  ++counts_[bucket];
  return bucket;
}

void BucketsByHash::Reserve(int64_t hashes) {
  const size_t share = hashes / shards_.size();
  for (Shard& shard : shards_) shard.known.reserve(share + share / 32);
}

void BucketsByHash::Add(int32_t hash, int32_t bucket) {
  const auto bits = static_cast<uint32_t>(hash);
  std::vector<Known>& known = shards_[bits >> 24].known;
  if (known.size() == known.capacity()) known.reserve(known.size() + known.size() / 8 + 4);
  known.push_back({bits, static_cast<uint16_t>(bucket)});
}

void BucketsByHash::Sort() {
  const auto is_less = [](const Known& a, const Known& b) { return a.hash < b.hash; };
  for (auto& [known, sorted] : shards_) {
    const auto middle = known.begin() + static_cast<ptrdiff_t>(std::exchange(sorted, known.size()));
    std::sort(middle, known.end(), is_less);
    std::inplace_merge(known.begin(), middle, known.end(), is_less);
  }
}

std::optional<int32_t> BucketsByHash::Find(int32_t hash) const {
  const auto bits = static_cast<uint32_t>(hash);
  const std::vector<Known>& known = shards_[bits >> 24].known;
  const auto found =
      std::ranges::partition_point(known, [&](const Known& one) { return one.hash < bits; });
  if (found == known.end() || found->hash != bits) return std::nullopt;
  return int32_t{found->bucket};
}

void HashIndex::BeginRound(const TableState& state) {
  constexpr int64_t kIdleRounds = 10;
  ++rounds_;
  std::erase_if(partitions_, [&](const auto& entry) {
    const Partition& partition = entry.second;
    return !partition.added.empty() || partition.last_round < rounds_ - kIdleRounds ||
           partition.files != HashFilesOf(state, entry.first);
  });
}

Result<HashIndex::Partition*> HashIndex::Load(const TableState& state,
                                              const std::string& partition) {
  if (const auto found = partitions_.find(partition); found != partitions_.end())
    return &found->second;
  const Folder& folder = state.definition->folder;
  Partition loaded{HashFilesOf(state, partition)};
  int64_t hashes = 0;
  for (const auto& [slot, file] : loaded.files) hashes += file.hashes;
  // The counts are only claims until the files have been read.
  constexpr int64_t kMostReserved = 64 << 20;
  loaded.buckets.Reserve(std::min(hashes, kMostReserved));
  std::vector<StoredFile> files;
  std::vector<int32_t> buckets;
  for (const auto& [slot, file] : loaded.files) {
    files.push_back({folder.IndexUri(file.name), 4 * file.hashes});
    buckets.push_back(slot.bucket);
  }
  const auto add = [&](size_t i) -> Status {
    const auto& [uri, size] = files[i];
    ARROW_ASSIGN_OR_RAISE(const BufferPtr stored, GetImmutable(folder.deps.store, uri));
    const std::string_view bytes(*stored);
    if (std::ssize(bytes) != size) {
      ForgetImmutable(uri);
      return Error(Code::kCorrupt, "{} does not hold {} hashes", uri, size / 4);
    }
    for (size_t at = 0; at < bytes.size(); at += 4) {
      loaded.buckets.Add(static_cast<int32_t>(__builtin_bswap32(tarn::Load<uint32_t>(&bytes[at]))),
                         buckets[i]);
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ReadInTurn(folder.deps.store, ObjectCache::OfMetadata(), files, add));
  loaded.buckets.Sort();
  return &(partitions_[partition] = std::move(loaded));
}

void HashIndex::Prefetch(const TableState& state, std::span<const std::string> partitions) const {
  const Folder& folder = state.definition->folder;
  std::vector<StoredFile> files;
  for (const std::string& partition : partitions) {
    if (partitions_.contains(partition)) continue;
    for (const auto& [slot, file] : HashFilesOf(state, partition))
      files.push_back({folder.IndexUri(file.name), 4 * file.hashes});
  }
  tarn::Prefetch(folder.deps.store, ObjectCache::OfMetadata(), files);
}

Status HashIndex::Assign(const TableState& state, const std::string& partition,
                         std::span<int32_t> hashes) {
  ARROW_ASSIGN_OR_RAISE(Partition * held, Load(state, partition));
  held->last_round = rounds_;
  std::map<int32_t, int64_t> counts;
  for (const auto& [slot, file] : held->files) counts[slot.bucket] = file.hashes;
  for (const auto& [bucket, added] : held->added) counts[bucket] += std::ssize(added);
  BucketFiller filler(state.definition->options);
  for (const auto& [bucket, count] : counts) filler.SetCount(bucket, count);

  std::unordered_map<int32_t, int32_t> fresh;
  for (int32_t& hash : hashes) {
    if (const auto bucket = held->buckets.Find(hash)) {
      hash = *bucket;
      continue;
    }
    const auto [at, is_new] = fresh.try_emplace(hash);
    if (is_new) held->added[at->second = filler.Take(hash)].push_back(hash);
    hash = at->second;
  }
  for (const auto& [hash, bucket] : fresh) held->buckets.Add(hash, bucket);
  held->buckets.Sort();
  return Status::OK();
}

Status HashIndex::EndRound(PendingCommit& pending_commit) {
  constexpr int64_t kBytesPerHash = 7;
  int64_t held = 0;
  for (auto& [name, partition] : partitions_) {
    for (const auto& [bucket, hashes] : partition.added) {
      const Slot slot{name, bucket};
      const auto before = partition.files.find(slot);
      ARROW_ASSIGN_OR_RAISE(
          partition.files[slot],
          pending_commit.ExtendHashFile(
              slot, before == partition.files.end() ? nullptr : &before->second, hashes));
    }
    partition.added.clear();
    for (const auto& [slot, file] : partition.files) held += file.hashes;
  }
  if (IsMemoryShort()) partitions_.clear();
  memory_.Resize(partitions_.empty() ? 0 : kBytesPerHash * held);
  return Status::OK();
}

}  // namespace tarn::paimon
