#include <arrow/record_batch.h>
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <arrow/type.h>
#include "tarn/base/text.h"
#include "tarn/cli/commands.h"
#include "tarn/cli/connect.h"
#include "tarn/cli/terminal.h"
#include "tarn/client/convert.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/time_text.h"
#include "tarn/transfer/tail_scanner.h"

namespace tarn::cli {
namespace {

using client::FromPublic;
using Offsets = std::unordered_map<int32_t, int64_t>;

Result<std::shared_ptr<arrow::RecordBatch>> WithMeta(std::shared_ptr<arrow::RecordBatch> rows,
                                                     const fluss::ArrowRecordBatch& source) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(MetaColumns())));
  for (int64_t i = 0; i < rows->num_rows(); ++i) {
    const std::string_view change =
        kChangeNames[static_cast<size_t>(source.GetChangeType(i)) % std::size(kChangeNames)];
    ARROW_RETURN_NOT_OK(builder->Append(
        {int64_t{source.GetBucketId()}, source.GetBaseOffset() + i, std::string(change)}));
  }
  ARROW_ASSIGN_OR_RAISE(const auto meta, builder->Finish());
  for (int i = 0; i < meta->num_columns(); ++i) {
    ARROW_ASSIGN_OR_RAISE(
        rows, rows->AddColumn(rows->num_columns(), meta->schema()->field(i), meta->column(i)));
  }
  return rows;
}

/// From "key=value/key=value", or from values alone, joined by '$' as a partition's name has them.
Result<std::unordered_map<std::string, std::string>> PartitionFilter(const fluss::TableInfo& table,
                                                                     const std::string& text) {
  std::unordered_map<std::string, std::string> spec;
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

/// The buckets that are being read, and where each ends.
class Ranges {
 public:
  Ranges(fluss::Admin& admin, fluss::TableInfo table, const ConsumeArgs& args,
         transfer::TailScanner& scanner)
      : admin_(admin),
        table_(std::move(table)),
        args_(args),
        scanner_(scanner),
        buckets_(args.bucket ? 1 : table_.num_buckets) {
    std::iota(buckets_.begin(), buckets_.end(), args.bucket.value_or(0));
  }

  Status Start() {
    ARROW_ASSIGN_OR_RAISE(const auto partitions, Partitions());
    if (args_.partition && partitions.empty() && !args_.follow) {
      return Error(Code::kPartitionNotExist, "{} has no partition {}", table_.table_path.ToString(),
                   Excerpt(*args_.partition));
    }
    if (ParseNumber<int64_t>(args_.from) && (!args_.bucket || partitions.size() != 1)) {
      return Error(Code::kInvalid, "--from {} needs --bucket{}, as each bucket has its own offsets",
                   args_.from, table_.is_partitioned ? " and one --partition" : "");
    }
    for (const fluss::PartitionInfo& partition : partitions)
      ARROW_RETURN_NOT_OK(Add(partition, args_.from));
    if (expired_ > 0) {
      PrintNote(
          fmt::format("note: {} older rows have expired from the log and are not shown; the "
                      "table's lake, if it has one, holds them",
                      expired_));
    }
    return Status::OK();
  }

  /// Follows the partitions that have appeared, from their start.
  Status Discover() {
    ARROW_ASSIGN_OR_RAISE(const auto partitions, Partitions());
    for (const fluss::PartitionInfo& partition : partitions) {
      if (!known_.contains(partition.partition_id)) ARROW_RETURN_NOT_OK(Add(partition, "earliest"));
    }
    return Status::OK();
  }

  /// Stops reading the buckets that have reached their end, and tells if that was all.
  Result<bool> DropFinished() {
    for (auto at = ends_.begin(); at != ends_.end();) {
      if (scanner_.Position(at->first).value_or(at->second) < at->second) {
        ++at;
      } else {
        ARROW_RETURN_NOT_OK(scanner_.Unsubscribe(at->first));
        at = ends_.erase(at);
      }
    }
    return ends_.empty() && !args_.follow;
  }

  Offset EndOf(BucketId bucket) const { return args_.follow ? Offset::Max() : ends_.at(bucket); }

 private:
  Result<std::vector<fluss::PartitionInfo>> Partitions() {
    std::vector<fluss::PartitionInfo> partitions{{kNoPartition}};
    if (!table_.is_partitioned) {
      if (args_.partition)
        return Error(Code::kInvalid, "--partition: {} is not partitioned",
                     table_.table_path.ToString());
      return partitions;
    }
    ARROW_ASSIGN_OR_RAISE(const auto filter, PartitionFilter(table_, args_.partition.value_or("")));
    ARROW_RETURN_NOT_OK(
        FromPublic(admin_.ListPartitionInfos(table_.table_path, filter, partitions)));
    return partitions;
  }

  Result<Offsets> OffsetsOf(const fluss::PartitionInfo& partition, const fluss::OffsetSpec& spec) {
    Offsets offsets;
    ARROW_RETURN_NOT_OK(FromPublic(admin_.ListPartitionOffsets(
        table_.table_path, partition.partition_name, buckets_, spec, offsets)));
    return offsets;
  }

  Result<Offsets> StartsOf(const fluss::PartitionInfo& partition, const std::string& from,
                           const Offsets& ends) {
    if (from == "latest") return ends;
    if (const auto offset = ParseNumber<int64_t>(from); offset && *offset >= 0) {
      if (*offset <= ends.at(buckets_[0])) return Offsets{{buckets_[0], *offset}};
      return Error(Code::kOffsetOutOfRange, "offset {} is out of range: bucket {} ends at {}",
                   *offset, buckets_[0], ends.at(buckets_[0]));
    }
    ARROW_ASSIGN_OR_RAISE(const Offsets earliest,
                          OffsetsOf(partition, fluss::OffsetSpec::Earliest()));
    Offsets starts = earliest;
    if (from != "earliest") {
      const auto time = ParseTimestamp(from, 3);
      ARROW_RETURN_NOT_OK(
          WithContext(time.status(), "--from takes earliest, latest, an offset or a time"));
      ARROW_ASSIGN_OR_RAISE(starts, OffsetsOf(partition, fluss::OffsetSpec::Timestamp(*time)));
    }
    for (const auto& [bucket, offset] : earliest) expired_ += offset == starts[bucket] ? offset : 0;
    return starts;
  }

  Status Add(const fluss::PartitionInfo& partition, const std::string& from) {
    ARROW_ASSIGN_OR_RAISE(const Offsets ends, OffsetsOf(partition, fluss::OffsetSpec::Latest()));
    ARROW_ASSIGN_OR_RAISE(const Offsets starts, StartsOf(partition, from, ends));
    for (const auto& [bucket, start] : starts) {
      const BucketId id = client::FromPublic(partition.partition_id, bucket);
      const Offset end(ends.at(bucket));
      ARROW_RETURN_NOT_OK(scanner_.Subscribe(id, Offset(start), end));
      if (!args_.follow) ends_[id] = end;
    }
    known_.insert(partition.partition_id);
    return Status::OK();
  }

  fluss::Admin& admin_;
  const fluss::TableInfo table_;
  const ConsumeArgs& args_;
  transfer::TailScanner& scanner_;
  std::vector<int32_t> buckets_;
  std::map<BucketId, Offset> ends_;  ///< Empty when following.
  std::set<int64_t> known_;
  int64_t expired_ = 0;
};

}  // namespace

Status Consume(const ClientArgs& client, const ConsumeArgs& args) {
  constexpr int64_t kPollMs = 200;
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  ARROW_ASSIGN_OR_RAISE(fluss::Table table, server.OpenTable(args.table));
  const fluss::TableInfo info = table.GetTableInfo();
  transfer::TailScanner scanner(server.connection);
  ARROW_RETURN_NOT_OK(scanner.Open(std::move(table), SplitList(args.columns)));
  std::vector<std::string> columns = scanner.names();
  const auto make_printer = [&] {
    std::vector<std::string> names = columns;
    if (args.meta) std::ranges::copy(NamesOf(MetaColumns()), std::back_inserter(names));
    return std::make_unique<RowPrinter>(OutputFormatOf(client.format, OutputFormat::kJson),
                                        std::move(names));
  };
  if (!info.primary_keys.empty() && !args.meta)
    PrintNote(
        "note: this is a changelog, with the rows that were replaced and deleted too; --meta tells "
        "which");
  auto printer = make_printer();
  Ranges ranges(server.admin, info, args, scanner);
  ARROW_RETURN_NOT_OK(ranges.Start());

  auto discovered = std::chrono::steady_clock::now();
  for (int64_t left = args.limit.value_or(INT64_MAX); left > 0;) {
    ARROW_ASSIGN_OR_RAISE(const bool finished, ranges.DropFinished());
    if (finished) break;
    if (const auto now = std::chrono::steady_clock::now();
        args.follow && now - discovered > std::chrono::seconds(1)) {
      discovered = now;
      // The poll reports a server that stays away.
      if (const Status found = ranges.Discover();
          !client::ToPublic(found).IsRetriable() && CodeOf(found) != Code::kPartitionNotExist)
        ARROW_RETURN_NOT_OK(found);
    }
    fluss::ArrowRecordBatches batches;
    const Status polled = scanner.Poll(kPollMs, batches);
    if (CodeOf(polled) == Code::kPartitionNotExist) {
      PrintNote("note: a partition was dropped: " + polled.message());
    } else if (!polled.ok()) {
      return polled & PrintResult(printer->Flush());
    }
    // A column has been added, so CSV and a table get a new header.
    if (scanner.names() != columns) {
      ARROW_RETURN_NOT_OK(PrintResult(printer->Flush()));
      columns = scanner.names();
      printer = make_printer();
    }
    for (const auto& batch : batches) {
      const int64_t before_end =
          ranges.EndOf(client::FromPublic(batch->GetPartitionId(), batch->GetBucketId())) -
          Offset(batch->GetBaseOffset());
      auto rows = batch->GetArrowRecordBatch()->Slice(0, std::clamp<int64_t>(before_end, 0, left));
      if (args.meta) {
        ARROW_ASSIGN_OR_RAISE(rows, WithMeta(rows, *batch));
      }
      left -= rows->num_rows();
      ARROW_RETURN_NOT_OK(PrintResult(printer->Print(*rows)));
    }
    if (args.follow && !batches.Empty()) ARROW_RETURN_NOT_OK(PrintResult(printer->Flush()));
  }
  return PrintResult(printer->Flush());
}

}  // namespace tarn::cli
