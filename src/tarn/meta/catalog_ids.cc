// Clients remember the ids of tables, partitions and their own writers. After a recovery they must
// find their tables under the same ids, and must never find another's there.

#include <nlohmann/json.hpp>

#include "tarn/meta/catalog.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

// docs/formats/metadata.md describes these keys.
constexpr char kSkippedIdsKey[] = "skipped-ids";
constexpr char kRestoredKey[] = "restored";
constexpr int64_t kIdsToSkip = 1'000'000;

/// The end of each range, by its start.
using IdRanges = std::map<int64_t, int64_t>;

/// Applies `change` to the stored ranges of ids that were skipped and are still unused.
Status ChangeSkippedIds(MetaStore& store, const std::function<void(IdRanges&)>& change) {
  return store.Transact([&] {
    return Catching(Code::kCorrupt, kSkippedIdsKey, [&]() -> Result<MetaStore::Transaction> {
      ARROW_ASSIGN_OR_RAISE(const auto entry, store.Get(kSkippedIdsKey));
      IdRanges ranges = entry ? Json::parse(entry->value).get<IdRanges>() : IdRanges();
      change(ranges);
      return MetaStore::Transaction{{{kSkippedIdsKey, entry ? entry->revision : 0}},
                                    {{kSkippedIdsKey, DumpJson(ranges)}}};
    });
  });
}

Status SkipIdsBy(Catalog& catalog, MetaStore& store, int64_t count) {
  ARROW_ASSIGN_OR_RAISE(const int64_t first, catalog.NewIds(count));
  return ChangeSkippedIds(store, [&](IdRanges& ranges) { ranges[first] = first + count; });
}

bool TakeOutOf(IdRanges& ranges, int64_t id) {
  auto range = ranges.upper_bound(id);
  if (range == ranges.begin()) return false;
  --range;
  if (range->second <= id) return false;
  if (id + 1 < range->second) ranges[id + 1] = range->second;
  range->second = id;
  if (range->first == id) ranges.erase(range);
  return true;
}

}  // namespace

Status Catalog::SkipIds() { return SkipIdsBy(*this, store_, kIdsToSkip); }

Result<bool> Catalog::TakeIds(const std::set<int64_t>& ids) {
  if (ids.empty()) return true;
  ARROW_ASSIGN_OR_RAISE(const int64_t next, NewIds(0));
  if (const int64_t highest = *ids.rbegin(); highest >= next)
    ARROW_RETURN_NOT_OK(SkipIdsBy(*this, store_, highest - next + kIdsToSkip));
  bool taken = false;
  ARROW_RETURN_NOT_OK(ChangeSkippedIds(store_, [&](IdRanges& ranges) {
    IdRanges left = ranges;
    taken = std::ranges::all_of(ids, [&](int64_t id) { return TakeOutOf(left, id); });
    if (taken) ranges = std::move(left);
  }));
  return taken;
}

Result<int64_t> Catalog::RaiseCounter(const std::string& counter, int64_t at_least) {
  ARROW_ASSIGN_OR_RAISE(const int64_t next, store_.AllocateIds(counter, 0));
  if (next >= at_least) return next;
  ARROW_ASSIGN_OR_RAISE(const int64_t first, store_.AllocateIds(counter, at_least - next));
  return first + at_least - next;
}

Status Catalog::SkipRowIds(TableId table_id, int64_t value) {
  return RaiseCounter(RowCounter(table_id), value).status();
}

// No server gives out a thousand ids a millisecond, so the time is above all that any has given.
Status Catalog::SkipWriterIds() {
  ARROW_ASSIGN_OR_RAISE(const int64_t next, RaiseCounter("writer", clock_.NowMs() * 1000));
  last_old_writer_ = next - 1;
  return Status::OK();
}

Result<bool> Catalog::IsRestored() {
  ARROW_ASSIGN_OR_RAISE(const auto entry, store_.Get(kRestoredKey));
  return entry.has_value();
}

Status Catalog::ClearRestored() { return store_.Apply({kRestoredKey}); }

}  // namespace tarn
