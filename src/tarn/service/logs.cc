#include "tarn/service/logs.h"

#include <algorithm>

#include "tarn/service/authorization.h"
#include "tarn/tables/lookups.h"

namespace tarn::service {
namespace {

Result<Offset> FindOffset(const Table& table, BucketId bucket, OffsetSpec spec, int64_t now_ms) {
  ARROW_ASSIGN_OR_RAISE(const auto log, table.ServedLogOf(bucket));
  if (spec.kind == OffsetSpec::Kind::kEarliest) return log->earliest_offset();
  if (spec.kind == OffsetSpec::Kind::kLatest) return log->durable_offset();
  if (spec.time_ms > now_ms) {
    return Error(Code::kInvalidTimestamp,
                 "the time {} is in the future; the server's clock is at {}", spec.time_ms, now_ms);
  }
  return log->OffsetAt(spec.time_ms);
}

Result<int64_t> CountRowsOf(const Table& table, BucketId bucket) {
  ARROW_ASSIGN_OR_RAISE(const auto log, table.ServedLogOf(bucket));
  if (table.HasPrimaryKey()) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, table.KeysOf(bucket));
    ARROW_ASSIGN_OR_RAISE(const KeyCursor cursor, keys->OpenCursor());
    return cursor.rows();
  }
  ARROW_RETURN_NOT_OK(table.CheckCaughtUp());
  const Offset earliest = log->earliest_offset();
  if (earliest < table.partitions.at(bucket.partition).ResumeOffset(bucket.bucket) ||
      (earliest < log->local_start_offset() && table.lake &&
       table.lake->tiering->state().progress.absent_rows != 0)) {
    return Error(Code::kInvalid,
                 "offsets do not count the rows of {}, as it has none at some of them; "
                 "count with a query",
                 table.info.path.ToString());
  }
  return log->durable_offset() - earliest;
}

/// A job that finds a number for each bucket. A missing table is each bucket's failure.
template <class Number>
Job<Result<PerBucket<Number>>> ForEachBucket(
    const Context& context, Operation operation, TableId table_id, std::vector<BucketId> buckets,
    std::function<Result<Number>(const Table&, BucketId)> find) {
  return {context, context.backend.workers,
          [=, buckets = std::move(buckets),
           find = std::move(find)](const Context& c) -> Result<PerBucket<Number>> {
            const Result<TablePtr> table = AuthorizedTable(c, operation, table_id);
            if (CodeOf(table.status()) == Code::kAuthorization) return table.status();
            PerBucket<Number> found;
            found.reserve(buckets.size());
            for (const BucketId bucket : buckets)
              found.push_back(table.ok() ? find(**table, bucket) : table.status());
            return found;
          }};
}

}  // namespace

Job<Result<int64_t>> NewWriterId(const Context& context, std::vector<TablePath> tables) {
  return {context, context.backend.workers,
          [tables = std::move(tables)](const Context& c) -> Result<int64_t> {
            const auto is_writable = [&](const TablePath& path) {
              return c.backend.access.Allows(c.who, Operation::kWrite, Target::Table(path));
            };
            if (std::ranges::none_of(tables, is_writable)) {
              ARROW_RETURN_NOT_OK(Authorize(c, Operation::kWrite,
                                            tables.empty() ? Target() : Target::Table(tables[0])));
            }
            return c.backend.writer_ids.Next();
          }};
}

void Append(const Context& context, TableId table_id, const std::vector<BucketRecords>& buckets,
            bool wait_for_sync, std::function<void(PerBucket<Offset>)> done) {
  const Result<TablePtr> table = AuthorizedTable(context, Operation::kWrite, table_id);
  if (!table.ok()) return done(PerBucket<Offset>(buckets.size(), table.status()));
  AppendRecords(context.backend.storage.log, **table, buckets, wait_for_sync,
                [&refused = context.backend.refused, table = *table,
                 done = std::move(done)](PerBucket<Offset> offsets) {
                  for (const Result<Offset>& offset : offsets)
                    refused.Note(table->info, offset.status());
                  done(std::move(offsets));
                });
}

void Fetch(const Context& context, FetchRequest request, std::function<void(FetchResults)> done) {
  Status allowed;
  size_t buckets = 0;
  for (const FetchRequest::TablePart& part : request.tables) {
    if (allowed.ok()) allowed = AuthorizeById(context, Operation::kRead, part.table_id);
    buckets += part.buckets.size();
  }
  if (!allowed.ok()) return done(FetchResults(buckets, allowed));
  if (context.client) request.has_capacity = [by = context.client] { return by->HasCapacity(); };
  context.backend.fetches.Fetch(std::move(request), std::move(done));
}

Job<Result<PerBucket<Offset>>> ListOffsets(const Context& context, TableId table_id,
                                           std::vector<BucketId> buckets, OffsetSpec spec) {
  return ForEachBucket<Offset>(
      context, Operation::kDescribe, table_id, std::move(buckets),
      [spec, &clock = context.backend.storage.clock](const Table& table, BucketId bucket) {
        return FindOffset(table, bucket, spec, clock.NowMs());
      });
}

Job<Result<PerBucket<int64_t>>> CountRows(const Context& context, TableId table_id,
                                          std::vector<BucketId> buckets) {
  return ForEachBucket<int64_t>(context, Operation::kRead, table_id, std::move(buckets),
                                CountRowsOf);
}

Job<Result<BucketSample>> SampleBucket(const Context& context, TableId table_id, BucketId bucket,
                                       int64_t rows) {
  return {
      context, context.backend.workers, [=](const Context& c) -> Result<BucketSample> {
        ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(c, Operation::kRead, table_id));
        ARROW_ASSIGN_OR_RAISE(const auto log, table->ServedLogOf(bucket));
        BucketSample sample{.is_log = !table->HasPrimaryKey()};
        ARROW_ASSIGN_OR_RAISE(sample.records, sample.is_log ? ReadLastRows(*table, *log, rows)
                                                            : ReadFirstKeys(*table, bucket, rows));
        return sample;
      }};
}

}  // namespace tarn::service
