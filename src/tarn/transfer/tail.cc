#include "tarn/transfer/tail.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/textio/change_reader.h"

namespace tarn::transfer {
namespace {

using stream::Offsets;
using stream::ScannedRows;

Result<RowsPtr> WithMeta(const ScannedRows& scanned) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(MetaColumns())));
  for (int64_t i = 0; i < scanned.rows->num_rows(); ++i) {
    const size_t change =
        scanned.change_types.empty() ? 0 : static_cast<uint8_t>(scanned.change_types[i]);
    ARROW_RETURN_NOT_OK(
        builder->Append({int64_t{scanned.bucket.bucket.value()}, scanned.base_offset.value() + i,
                         std::string(kChangeNames[change % std::size(kChangeNames)])}));
  }
  ARROW_ASSIGN_OR_RAISE(const RowsPtr meta, builder->Finish());
  RowsPtr rows = scanned.rows;
  for (int i = 0; i < meta->num_columns(); ++i) {
    ARROW_ASSIGN_OR_RAISE(
        rows, rows->AddColumn(rows->num_columns(), meta->schema()->field(i), meta->column(i)));
  }
  return rows;
}

}  // namespace

Result<std::unique_ptr<Tail>> Tail::Open(std::shared_ptr<stream::Table> table, Options options) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<int> columns,
                        FindFields(table->columns(), options.columns, Code::kInvalidProjection));
  std::unique_ptr<Tail> tail(new Tail(std::move(table), std::move(options)));
  tail->scanner_ =
      std::make_unique<stream::Scanner>(tail->table_, columns, tail->options_.on_arrival);
  return tail;
}

std::vector<std::string> Tail::names() const {
  std::vector<std::string> all =
      options_.columns.empty() ? NamesOf(table_->columns()) : options_.columns;
  if (options_.with_meta) std::ranges::copy(NamesOf(MetaColumns()), std::back_inserter(all));
  return all;
}

Result<std::vector<PartitionId>> Tail::ListPartitions() {
  if (!table_->IsPartitioned()) return std::vector{kNoPartition};
  return table_->ListPartitions(options_.partitions);
}

Result<Offsets> Tail::ListOffsets(PartitionId partition, stream::OffsetSpec spec) {
  std::vector<BucketNumber> buckets;
  if (options_.bucket) {
    buckets.push_back(*options_.bucket);
  } else {
    for (BucketNumber bucket{0}; bucket < table_->descriptor().bucket_count; ++bucket)
      buckets.push_back(bucket);
  }
  // A bucket may be on its way to another node.
  return table_->Retrying([&] { return table_->ListOffsets(partition, buckets, spec); });
}

Status Tail::Add(PartitionId partition, const Starts& starts) {
  ARROW_ASSIGN_OR_RAISE(const Offsets ends,
                        ListOffsets(partition, {stream::OffsetSpec::Kind::kLatest}));
  ARROW_ASSIGN_OR_RAISE(const Offsets firsts, starts(ends));
  for (const auto& [bucket, first] : firsts) {
    const Offset end = ends.at(bucket);
    if (!options_.follows && first >= end) continue;
    ARROW_RETURN_NOT_OK(scanner_->Subscribe({partition, bucket}, first, end));
    if (!options_.follows) ends_[{partition, bucket}] = end;
  }
  added_.insert(partition);
  return Status::OK();
}

Status Tail::AddNewPartitions() {
  listed_at_ = stream::Now();
  ARROW_ASSIGN_OR_RAISE(const std::vector<PartitionId> partitions, ListPartitions());
  for (const PartitionId partition : partitions) {
    if (added_.contains(partition)) continue;
    ARROW_RETURN_NOT_OK(Add(partition, [&](const Offsets&) {
      return ListOffsets(partition, {stream::OffsetSpec::Kind::kEarliest});
    }));
  }
  return Status::OK();
}

Result<arrow::RecordBatchVector> Tail::Poll(Millis timeout) {
  if (options_.follows && stream::Now() - listed_at_ > std::chrono::seconds(1)) {
    // The scanner reports a server that stays away.
    if (const Status listed = AddNewPartitions();
        !table_->IsRetriable(listed) && CodeOf(listed) != Code::kPartitionNotExist)
      ARROW_RETURN_NOT_OK(listed);
  }
  const auto scanned = Scan(timeout);
  auto rows = scanned.ok() ? RowsOf(*scanned) : scanned.status();
  ARROW_RETURN_NOT_OK(DropFinished());
  return rows;
}

Result<std::vector<ScannedRows>> Tail::Scan(Millis timeout) {
  auto scanned = scanner_->Poll(timeout, INT64_MAX);
  const int64_t unread = scanner_->unread_offsets();
  if (unread > 0 && (!scanned.ok() || scanned->empty())) {
    return Error(Code::kOffsetOutOfRange,
                 "a partition was dropped before its last {} offsets had been read, and the server "
                 "no longer has them",
                 unread);
  }
  if (!scanned.ok() || !options_.columns.empty() || unread > 0 ||
      scanner_->newest_schema_id() <= table_->info().schema_id)
    return scanned;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<stream::Table> wider, table_->ReopenIfWider());
  if (wider == nullptr) return scanned;
  ARROW_RETURN_NOT_OK(Widen(std::move(wider), *scanned));
  return std::vector<ScannedRows>();
}

Status Tail::Widen(std::shared_ptr<stream::Table> wider, const std::vector<ScannedRows>& cut) {
  auto ranges = scanner_->Ranges();
  for (const ScannedRows& part : cut) {
    Offset& position = ranges.at(part.bucket).first;
    position = std::min(position, part.base_offset);
  }
  table_ = std::move(wider);
  scanner_ = std::make_unique<stream::Scanner>(table_, std::vector<int>(), options_.on_arrival);
  for (const auto& [bucket, range] : ranges)
    ARROW_RETURN_NOT_OK(scanner_->Subscribe(bucket, range.first, range.second));
  return Status::OK();
}

Result<arrow::RecordBatchVector> Tail::RowsOf(const std::vector<ScannedRows>& scanned) const {
  arrow::RecordBatchVector batches;
  for (const ScannedRows& whole : scanned) {
    const Offset end = options_.follows ? Offset::Max() : ends_.at(whole.bucket);
    const ScannedRows part =
        whole.Slice(0, std::clamp<int64_t>(end - whole.base_offset, 0, whole.rows->num_rows()));
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), options_.with_meta ? WithMeta(part) : part.rows);
  }
  return batches;
}

Status Tail::DropFinished() {
  for (auto at = ends_.begin(); at != ends_.end();) {
    // The scanner has let go of a partition that was dropped.
    if (scanner_->Position(at->first).ValueOr(at->second) < at->second) {
      ++at;
    } else {
      ARROW_RETURN_NOT_OK(scanner_->Unsubscribe(at->first));
      at = ends_.erase(at);
    }
  }
  return Status::OK();
}

}  // namespace tarn::transfer
