#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/cli/commands.h"
#include "tarn/cli/connect.h"
#include "tarn/cli/terminal.h"
#include "tarn/textio/time_text.h"
#include "tarn/transfer/tail.h"

namespace tarn::cli {
namespace {

using stream::Offsets;
using OffsetKind = stream::OffsetSpec::Kind;

/// From "key=value/key=value", or from values alone, joined by '$' as a partition's name has them.
Result<Properties> PartitionFilter(const TableDescriptor& table, const std::string& text) {
  Properties spec;
  const bool has_keys = text.find('=') != std::string::npos;
  for (const std::string& part : SplitList(text, has_keys ? '/' : '$')) {
    const size_t equals = part.find('=');
    if (has_keys ? equals == std::string::npos : spec.size() == table.partition_keys.size()) {
      return Error(Code::kInvalid, "--partition takes key=value/key=value, for keys out of: {}",
                   Join(table.partition_keys));
    }
    const std::string key = has_keys ? part.substr(0, equals) : table.partition_keys[spec.size()];
    if (!spec.emplace(key, part.substr(has_keys ? equals + 1 : 0)).second)
      return Error(Code::kInvalid, "--partition takes one value for {}", Excerpt(key));
  }
  return spec;
}

Result<transfer::Tail::Options> TailOptionsOf(const stream::Table& table, const ConsumeArgs& args) {
  transfer::Tail::Options options{
      .columns = SplitList(args.columns), .follows = args.follow, .with_meta = args.meta};
  if (args.bucket) options.bucket = BucketNumber(*args.bucket);
  if (!args.partition) return options;
  if (!table.IsPartitioned())
    return Error(Code::kInvalid, "--partition: {} is not partitioned",
                 table.info().path.ToString());
  ARROW_ASSIGN_OR_RAISE(options.partitions, PartitionFilter(table.descriptor(), *args.partition));
  return options;
}

/// Where `--from` starts a partition's buckets. It adds to `expired` the rows that it would have
/// shown, had they still been in the log.
Result<Offsets> StartsOf(transfer::Tail& tail, PartitionId partition, const std::string& from,
                         const Offsets& ends, int64_t& expired) {
  if (from == "latest") return ends;
  if (const auto offset = ParseNumber<int64_t>(from); offset && *offset >= 0) {
    const auto& [bucket, end] = *ends.begin();
    if (*offset <= end) return Offsets{{bucket, Offset(*offset)}};
    return Error(Code::kOffsetOutOfRange, "offset {} is out of range: bucket {} ends at {}",
                 *offset, bucket, end);
  }
  ARROW_ASSIGN_OR_RAISE(const Offsets earliest,
                        tail.ListOffsets(partition, {OffsetKind::kEarliest}));
  Offsets starts = earliest;
  if (from != "earliest") {
    const auto time = ParseTimestamp(from, 3);
    ARROW_RETURN_NOT_OK(
        WithContext(time.status(), "--from takes earliest, latest, an offset or a time"));
    ARROW_ASSIGN_OR_RAISE(starts, tail.ListOffsets(partition, {OffsetKind::kByTime, *time}));
  }
  for (const auto& [bucket, offset] : earliest)
    expired += offset == starts[bucket] ? offset.value() : 0;
  return starts;
}

Status StartTail(transfer::Tail& tail, const stream::Table& table, const ConsumeArgs& args) {
  ARROW_ASSIGN_OR_RAISE(const auto partitions, tail.ListPartitions());
  if (args.partition && partitions.empty() && !args.follow) {
    return Error(Code::kPartitionNotExist, "{} has no partition {}", table.info().path.ToString(),
                 Excerpt(*args.partition));
  }
  if (ParseNumber<int64_t>(args.from) && (!args.bucket || partitions.size() != 1)) {
    return Error(Code::kInvalid, "--from {} needs --bucket{}, as each bucket has its own offsets",
                 args.from, table.IsPartitioned() ? " and one --partition" : "");
  }
  int64_t expired = 0;
  for (const PartitionId partition : partitions) {
    ARROW_RETURN_NOT_OK(tail.Add(partition, [&](const Offsets& ends) {
      return StartsOf(tail, partition, args.from, ends, expired);
    }));
  }
  if (expired > 0) {
    PrintNote(
        fmt::format("note: {} older rows have expired from the log and are not shown; the "
                    "table's lake, if it has one, holds them",
                    expired));
  }
  return Status::OK();
}

}  // namespace

Status Consume(const ClientArgs& client, const ConsumeArgs& args) {
  constexpr Millis kPollTime(200);
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  ARROW_ASSIGN_OR_RAISE(const auto table, server.OpenStream(args.table));
  ARROW_ASSIGN_OR_RAISE(transfer::Tail::Options options, TailOptionsOf(*table, args));
  ARROW_ASSIGN_OR_RAISE(const auto tail, transfer::Tail::Open(table, std::move(options)));
  std::vector<std::string> columns = tail->names();
  const OutputFormat format = OutputFormatOf(client.format, OutputFormat::kJson);
  if (table->HasPrimaryKey() && !args.meta)
    PrintNote(
        "note: this is a changelog, with the rows that were replaced and deleted too; --meta tells "
        "which");
  auto printer = std::make_unique<RowPrinter>(format, columns);
  ARROW_RETURN_NOT_OK(StartTail(*tail, *table, args));

  for (int64_t left = args.limit.value_or(INT64_MAX); left > 0 && !tail->IsFinished();) {
    const auto batches = tail->Poll(kPollTime);
    if (CodeOf(batches.status()) == Code::kPartitionNotExist) {
      PrintNote("note: a partition was dropped: " + batches.status().message());
      continue;
    }
    if (!batches.ok()) return batches.status() & PrintResult(printer->Flush());
    // A column has been added, so CSV and a table get a new header.
    if (tail->names() != columns) {
      ARROW_RETURN_NOT_OK(PrintResult(printer->Flush()));
      columns = tail->names();
      printer = std::make_unique<RowPrinter>(format, columns);
    }
    for (const RowsPtr& batch : *batches) {
      const RowsPtr rows = batch->Slice(0, left);
      left -= rows->num_rows();
      ARROW_RETURN_NOT_OK(PrintResult(printer->Print(*rows)));
    }
    if (args.follow && !batches->empty()) ARROW_RETURN_NOT_OK(PrintResult(printer->Flush()));
  }
  return PrintResult(printer->Flush());
}

}  // namespace tarn::cli
