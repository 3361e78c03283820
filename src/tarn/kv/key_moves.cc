#include "tarn/kv/key_moves.h"

#include <algorithm>
#include <future>
#include <map>

#include "tarn/base/logging.h"
#include "tarn/record/arrow_layout.h"

namespace tarn {
namespace {

/// Some of one bucket's disputed keys.
struct DisputedPage {
  BucketNumber bucket;
  std::vector<std::string> keys, values;
  std::vector<DisputedBuckets> buckets;

  /// The positions of the keys that `hash` puts into other buckets, by those.
  std::map<int32_t, std::vector<size_t>> StraysUnder(ClientHash hash) const {
    std::map<int32_t, std::vector<size_t>> strays;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (const BucketNumber home = buckets[i].By(hash); home != bucket) strays[home].push_back(i);
    }
    return strays;
  }

  std::vector<std::string_view> KeysAt(const std::vector<size_t>& positions) const {
    std::vector<std::string_view> chosen(positions.size());
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = keys[positions[i]];
    return chosen;
  }
};

/// Returns the number of all rows, disputed or not.
Result<int64_t> VisitDisputed(KeyBucketSpan buckets, const KeyBuckets& disputes,
                              const std::function<Status(const DisputedPage&)>& visit) {
  constexpr size_t kPageBytes = 2 << 20;
  int64_t rows = 0;
  for (const auto& bucket : buckets) {
    ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, bucket->OpenCursor());
    rows += cursor.rows();
    while (cursor.rows() > 0 && !cursor.AtEnd()) {
      DisputedPage page{bucket->log().key().id.bucket};
      size_t bytes = 0;
      ARROW_RETURN_NOT_OK(cursor.Next([&](std::string_view key, std::string_view value) {
        if (const auto disputed = disputes.OfStoredKey(key, page.bucket)) {
          page.keys.emplace_back(key);
          page.values.emplace_back(value);
          page.buckets.push_back(*disputed);
          bytes += key.size() + value.size();
        }
        return bytes < kPageBytes;
      }));
      if (!page.keys.empty()) ARROW_RETURN_NOT_OK(visit(page));
    }
  }
  return rows;
}

Status WriteAndWait(const KeyTablePtr& table, const std::vector<KeyBucket::Part>& parts) {
  const auto promise = std::make_shared<std::promise<Status>>();
  std::future<Status> durable = promise->get_future();
  ARROW_RETURN_NOT_OK(KeyBucket::WriteTogether(
      table, parts, [promise](const Result<Offset>& end) { promise->set_value(end.status()); }));
  if (durable.wait_for(std::chrono::seconds(30)) == std::future_status::ready) return durable.get();
  return Error(Code::kTimeout, "the log has not taken the moved keys yet");
}

/// For a key that has two rows: the bucket that was written last, as far as the changelogs tell.
struct LastWrite {
  int64_t time_ms = -1;
  BucketNumber bucket{-1};
};
using LastWrites = std::unordered_map<std::string, LastWrite>;

Status NoteLastWrites(const BucketLog& log, const KeyTable& table, LastWrites& writes) {
  constexpr size_t kReadBytes = 1 << 20;
  const Offset end = log.held_offset();
  for (Offset offset = log.local_start_offset(); offset < end;) {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, log.Read(offset, kReadBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    if (batches.empty()) break;
    for (const BatchView batch : batches) {
      KeyChanges changes;
      ARROW_RETURN_NOT_OK(ReplayChanges(table, batch, changes));
      for (const auto& [key, value] : changes.values) {
        const auto write = writes.find(key);
        if (write != writes.end() && write->second.time_ms <= batch.timestamp())
          write->second = {batch.timestamp(), log.key().id.bucket};
      }
      offset = batch.next_offset();
    }
  }
  return Status::OK();
}

/// Has an entry for each key with two rows.
Result<LastWrites> FindDoubles(KeyBucketSpan buckets, const KeyBuckets& disputes,
                               const KeyTable& table, ClientHash hash) {
  LastWrites writes;
  ARROW_RETURN_NOT_OK(VisitDisputed(buckets, disputes, [&](const DisputedPage& page) -> Status {
    for (const auto& [home, positions] : page.StraysUnder(hash)) {
      const std::vector<std::string_view> keys = page.KeysAt(positions);
      size_t capacity = SIZE_MAX;
      ARROW_ASSIGN_OR_RAISE(const FoundValues values, buckets[home]->Get(keys, capacity));
      for (size_t i = 0; i < keys.size(); ++i) {
        if (values[i]) writes.try_emplace(std::string(keys[i]));
      }
    }
    return Status::OK();
  }));
  for (size_t i = 0; i < buckets.size() && !writes.empty(); ++i) {
    const Status read = NoteLastWrites(buckets[i]->log(), table, writes);
    if (CodeOf(read) != Code::kCorrupt) ARROW_RETURN_NOT_OK(read);
    if (!read.ok()) LogWarning("cannot tell which row of a key is the later: {}", read.message());
  }
  return writes;
}

/// What the key would hold if one bucket had taken both rows.
Result<Row> MergeRows(const KeyTable& table, Row earlier, Row later) {
  PutMode mode;
  const Schema& schema = table.info().descriptor.schema;
  for (int32_t i = 0; i < std::ssize(schema.columns); ++i) {
    if (std::ranges::count(schema.auto_increment, schema.columns[i].name) == 0)
      mode.targets.push_back(i);
  }
  ARROW_ASSIGN_OR_RAISE(const KeyTable::Merger merger, table.MergerFor(mode));
  const Status merged = merger.Upsert(later, earlier).status();
  if (merged.ok()) return earlier;
  LogWarning("a key of {} keeps the later of its two rows, and the changelog has the other: {}",
             table.info().path.ToString(), merged.message());
  return later;
}

}  // namespace

Result<KeyCensus> TakeCensus(KeyBucketSpan buckets, const KeyBuckets& disputes) {
  KeyCensus census;
  const auto count = [&](const DisputedPage& page) {
    for (const DisputedBuckets& both : page.buckets)
      ++(both.java == page.bucket ? census.java : census.rust);
    return Status::OK();
  };
  ARROW_ASSIGN_OR_RAISE(census.rows, VisitDisputed(buckets, disputes, count));
  return census;
}

Result<int64_t> MoveKeys(KeyBucketSpan buckets, const KeyBuckets& disputes,
                         const KeyTablePtr& table, ClientHash hash) {
  ARROW_ASSIGN_OR_RAISE(const LastWrites doubles, FindDoubles(buckets, disputes, *table, hash));
  const auto move = [&](const DisputedPage& page) {
    std::vector<KeyBucket::Part> parts;
    std::vector<std::string_view> leaving;
    const auto strays = page.StraysUnder(hash);
    for (const auto& [home, positions] : strays) {
      const std::vector<std::string_view> keys = page.KeysAt(positions);
      leaving.insert(leaving.end(), keys.begin(), keys.end());
      const auto arrive = [&, positions](const KeyTable& latest, size_t i, Row row) -> Result<Row> {
        ARROW_ASSIGN_OR_RAISE(Row stray, latest.ParseStored(page.values[positions[i]]));
        if (row.empty()) return stray;
        const auto last = doubles.find(page.keys[positions[i]]);
        if (last != doubles.end() && last->second.bucket == page.bucket) row.swap(stray);
        return MergeRows(latest, std::move(stray), std::move(row));
      };
      parts.push_back({buckets[home].get(), RewritePlanner(keys, arrive)});
    }
    if (parts.empty()) return Status::OK();
    const auto leave = [](const KeyTable&, size_t, const Row&) -> Result<Row> { return Row(); };
    parts.push_back({buckets[page.bucket].get(), RewritePlanner(std::move(leaving), leave)});
    return WriteAndWait(table, parts);
  };
  ARROW_RETURN_NOT_OK(VisitDisputed(buckets, disputes, move));
  return std::ssize(doubles);
}

Status RewriteKeys(KeyBucketSpan buckets, const KeyBuckets& disputes, const KeyTablePtr& table) {
  const auto keep = [](const KeyTable&, size_t, Row row) -> Result<Row> { return row; };
  const auto rewrite = [&](const DisputedPage& page) {
    return WriteAndWait(table, {{buckets[page.bucket].get(),
                                 RewritePlanner({page.keys.begin(), page.keys.end()}, keep)}});
  };
  return VisitDisputed(buckets, disputes, rewrite).status();
}

}  // namespace tarn
