#include "tarn/paimon/routing.h"

#include <unordered_set>

#include <arrow/record_batch.h>

namespace tarn::paimon {

Router::Router(const TableState& state, HashIndex& hashes, KeySlots* key_slots,
               const std::atomic<bool>& stop)
    : state_(state),
      table_(state.definition),
      hashes_(hashes),
      key_slots_(key_slots),
      stop_(stop) {}

Router::Partitions Router::PartitionsOf(const arrow::RecordBatch& rows) const {
  Partitions partitions{.of_row = std::vector<uint32_t>(rows.num_rows())};
  if (table_->layout.partition.empty()) return {{EncodeRow({}, {})}, std::move(partitions.of_row)};
  std::unordered_map<std::string, uint32_t> numbers;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    const auto [at, is_new] = numbers.try_emplace(
        EncodeRow(table_->partition_fields, ValuesAt(rows, table_->layout.partition, row)),
        numbers.size());
    if (is_new) partitions.names.push_back(at->first);
    partitions.of_row[row] = at->second;
  }
  return partitions;
}

Result<Routes> Router::Route(const Changes& changes) {
  const Layout& layout = table_->layout;
  const Partitions partitions = PartitionsOf(*changes.rows);
  const std::vector<int>& hashed = layout.buckets > 0 ? layout.bucket_key : layout.key;
  const std::vector<int32_t> hashes = HashRows(table_->FieldsAt(hashed), *changes.rows, hashed);
  std::unique_lock lock(mutex_, std::defer_lock);
  if (layout.mode != Mode::kFixedKeys) lock.lock();
  if (layout.mode == Mode::kCrossPartition) return RouteAcross(changes, partitions, hashes);

  if (layout.buckets < 0) hashes_.Prefetch(state_, partitions.names);
  std::vector<std::vector<uint32_t>> rows_of(partitions.names.size());
  for (uint32_t row = 0; row < hashes.size(); ++row) rows_of[partitions.of_row[row]].push_back(row);
  Routes routes;
  for (size_t partition = 0; partition < rows_of.size(); ++partition) {
    const std::vector<uint32_t>& rows = rows_of[partition];
    std::vector<int32_t> buckets(rows.size());
    for (size_t i = 0; i < rows.size(); ++i)
      buckets[i] =
          layout.buckets > 0 ? BucketOfHash(hashes[rows[i]], layout.buckets) : hashes[rows[i]];
    if (layout.buckets < 0)
      ARROW_RETURN_NOT_OK(hashes_.Assign(state_, partitions.names[partition], buckets));
    std::map<int32_t, std::vector<Record>> records;
    for (size_t i = 0; i < rows.size(); ++i)
      records[buckets[i]].push_back({rows[i], changes.kinds[rows[i]]});
    for (auto& [bucket, some] : records)
      routes[{partitions.names[partition], bucket}] = std::move(some);
  }
  return routes;
}

Result<KeySlots::Slots> Router::Locate(const Changes& changes, const std::vector<std::string>& keys,
                                       const Partitions& partitions) {
  std::unordered_set<std::string_view> seen;
  std::vector<size_t> first_rows;
  std::vector<std::string> wanted;
  for (size_t row = 0; row < keys.size(); ++row) {
    if (changes.is_fresh[row] || !seen.insert(keys[row]).second) continue;
    first_rows.push_back(row);
    wanted.push_back(keys[row]);
  }
  KeySlots::Slots key_slots;
  ARROW_RETURN_NOT_OK(key_slots_->Find(wanted, key_slots));
  // A retraction shows that its key was there, and in which partition, though the index has let it
  // go.
  std::map<std::string, std::unordered_map<std::string, Values>> evicted;
  for (const size_t row : first_rows) {
    if (!Retracts(changes.kinds[row]) || key_slots.contains(keys[row])) continue;
    evicted[partitions.Of(row)][keys[row]] =
        ValuesAt(*changes.rows, table_->layout.key, static_cast<int64_t>(row));
  }
  for (const auto& [partition, lost] : evicted)
    ARROW_RETURN_NOT_OK(key_slots_->Search(partition, lost, key_slots, stop_));
  return key_slots;
}

Result<Routes> Router::RouteAcross(const Changes& changes, const Partitions& partitions,
                                   const std::vector<int32_t>& hashes) {
  const auto keys = KeySlots::KeysOf(*table_, *changes.rows, table_->layout.primary_key);
  ARROW_ASSIGN_OR_RAISE(KeySlots::Slots key_slots, Locate(changes, keys, partitions));
  Routes routes;
  for (uint32_t row = 0; row < keys.size(); ++row) {
    const RowKind kind = changes.kinds[row];
    if (kind == kBeforeUpdate) continue;  // It goes with the row after it.
    const bool has_before =
        row > 0 && changes.kinds[row - 1] == kBeforeUpdate && keys[row - 1] == keys[row];
    if (const auto was = key_slots.find(keys[row]); was != key_slots.end()) {
      std::vector<Record>& records = routes[was->second];
      if (kind != kDeleted && was->second.partition == partitions.Of(row)) {
        if (has_before) records.push_back({row - 1, kBeforeUpdate});
        records.push_back({row, kAfterUpdate});
        continue;
      }
      records.push_back({has_before ? row - 1 : row, kDeleted});
      key_slots.erase(was);
    }
    if (kind == kDeleted) continue;
    ARROW_ASSIGN_OR_RAISE(const int32_t bucket, BucketForNewKey(partitions.Of(row), hashes[row]));
    Slot slot{partitions.Of(row), bucket};
    routes[slot].push_back({row, kInserted});
    if (!changes.is_fresh[row]) key_slots[keys[row]] = std::move(slot);
  }
  return routes;
}

Result<int32_t> Router::BucketForNewKey(const std::string& partition, int32_t hash) {
  if (table_->layout.buckets > 0) return BucketOfHash(hash, table_->layout.buckets);
  mutex_.AssumeHeld();  // Route takes it in every mode that gets here.
  const auto [filler, is_new] = fillers_.try_emplace(partition, table_->options);
  const auto& slots = state_.contents.slots();
  for (auto at = is_new ? slots.lower_bound({partition, 0}) : slots.end();
       at != slots.end() && at->first.partition == partition; ++at) {
    filler->second.SetCount(at->first.bucket, key_slots_->CountOf(at->first));
  }
  return filler->second.Take(hash);
}

}  // namespace tarn::paimon
