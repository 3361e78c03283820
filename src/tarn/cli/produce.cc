#include <algorithm>
#include <deque>

#include "tarn/cli/connect.h"
#include "tarn/cli/terminal.h"
#include "tarn/client/convert.h"
#include "tarn/model/table_options.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/row_reader.h"

namespace tarn::cli {
namespace {

/// Sends writes in chunks, and knows how many rows from the input's start are durable.
class ChunkSender {
 public:
  Status Open(fluss::Table& table, int64_t skip) {
    sent_ = durable_ = skip;
    ARROW_ASSIGN_OR_RAISE(builder_, BatchBuilder::Make(table.GetArrowSchema()));
    return client::FromPublic(table.HasPrimaryKey() ? table.NewUpsert().CreateWriter(upserts_)
                                                    : table.NewAppend().CreateWriter(appends_));
  }

  Status Add(const std::vector<Datum>& row, bool deletes) {
    deletes_.push_back(deletes);
    has_deleted_ = has_deleted_ || deletes;
    return builder_->Append(row);
  }

  /// With what has been added, the input is dealt with up to `rows`.
  Status Send(int64_t rows) {
    constexpr size_t kMaxChunksInFlight = 32;
    if (rows <= sent_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto batch, builder_->Finish());
    const std::vector<bool> deletes = std::exchange(deletes_, {});
    fluss::WriteResult result;
    ARROW_RETURN_NOT_OK(client::FromPublic(upserts_.Available()
                                               ? upserts_.WriteArrowBatch(batch, deletes, result)
                                               : appends_.AppendArrowBatch(batch, result)));
    in_flight_.emplace_back(std::move(result), sent_ = rows);
    return WaitUntilInFlight(kMaxChunksInFlight);
  }

  Status WaitUntilInFlight(size_t chunks) {
    // A flush saves waiting for the last batches to fill. Each chunk then tells its own outcome.
    if (chunks == 0) upserts_.Available() ? upserts_.Flush() : appends_.Flush();
    for (; in_flight_.size() > chunks; in_flight_.pop_front()) {
      ARROW_RETURN_NOT_OK(client::FromPublic(in_flight_.front().first.Wait()));
      durable_ = in_flight_.front().second;
    }
    return Status::OK();
  }

  int64_t sent() const { return sent_; }
  int64_t durable() const { return durable_; }
  bool has_deleted() const { return has_deleted_; }

 private:
  fluss::AppendWriter appends_;
  fluss::UpsertWriter upserts_;
  std::unique_ptr<BatchBuilder> builder_;
  std::vector<bool> deletes_;
  bool has_deleted_ = false;
  std::deque<std::pair<fluss::WriteResult, int64_t>> in_flight_;
  int64_t sent_ = 0;
  int64_t durable_ = 0;
};

/// Sends the input's rows, up to the first error. Rows go out as soon as they are read, so an open
/// pipe is never behind by more than the writer's batching delay.
Status Pump(Input& input, ChangeReader& reader, ChunkSender& sender) {
  constexpr Millis kIdle(200);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, input.Read(kIdle));
    if (!bytes) {
      ARROW_RETURN_NOT_OK(sender.WaitUntilInFlight(0));
      continue;
    }
    Status read = reader.Feed(*bytes);
    ARROW_RETURN_NOT_OK(sender.Send(reader.settled_rows()));
    if (!read.ok() || bytes->empty()) return read;
  }
}

std::string RowCount(int64_t rows) { return fmt::format("{} row{}", rows, rows == 1 ? "" : "s"); }

std::optional<InputFormat> InputFormatOf(std::string_view name) {
  if (name.empty()) return std::nullopt;
  return name == "csv"    ? InputFormat::kCsv
         : name == "json" ? InputFormat::kJson
                          : InputFormat::kDebeziumJson;
}

}  // namespace

Status Produce(const ClientArgs& client, const ProduceArgs& args) {
  ARROW_ASSIGN_OR_RAISE(Input input, Input::Open(args.file));
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  ARROW_ASSIGN_OR_RAISE(fluss::Table table, server.OpenTable(args.table));
  ARROW_ASSIGN_OR_RAISE(const TableDescriptor descriptor,
                        client::DescriptorOf(table.GetTableInfo()));
  const auto format = InputFormatOf(client.format);
  if (!table.HasPrimaryKey() && (args.deleting || format == InputFormat::kDebeziumJson)) {
    return Error(Code::kInvalid,
                 "{} has no primary key, so it takes neither deletes nor change events",
                 table.GetTablePath().ToString());
  }
  ChunkSender sender;
  ARROW_RETURN_NOT_OK(sender.Open(table, args.skip));
  ChangeReader changes(descriptor, format, args.skip, args.deleting,
                       [&](const auto& row, bool deletes) { return sender.Add(row, deletes); });
  const RowReader& reader = changes.input();

  const Status pumped = Pump(input, changes, sender);
  const Status failure = sender.WaitUntilInFlight(0) & pumped;

  for (const std::string& note : changes.Notes()) PrintNote("note: " + note);
  if (sender.has_deleted() &&
      table_option::kDeleteBehavior.Text(descriptor.properties) == "ignore") {
    PrintNote(fmt::format("note: the deletes had no effect, as '{}' is 'ignore'",
                          table_option::kDeleteBehavior.key));
  }
  const std::string wrote = fmt::format("Wrote {} to {}", RowCount(sender.durable() - args.skip),
                                        table.GetTablePath().ToString());
  if (failure.ok() && reader.rows() < args.skip) {
    return Error(Code::kInvalid, "--skip is {}, but the input has only {}", args.skip,
                 RowCount(reader.rows()));
  }
  if (failure.ok()) {
    PrintNote(wrote);
    return Status::OK();
  }
  const int64_t resume = sender.durable();
  const int64_t unknown = sender.sent() - sender.durable();
  std::string advice = fmt::format(". To resume, run the command again with --skip {}", resume);
  if (unknown > 0) {
    advice += fmt::format(". The next {} went out {}, so resuming may store some of them twice",
                          RowCount(unknown),
                          client::ToPublic(failure).IsRetriable()
                              ? "without an answer"
                              : "in batches of which only the bad one is sure to have failed");
  } else if (CodeOf(failure) == Code::kInvalid) {
    advice = reader.in_rows()
                 ? fmt::format(
                       ". Mend that row and resume with --skip {}, or leave it out with --skip {}",
                       resume, reader.rows() + 1)
                 : "";
  }
  return Error(CodeOf(failure), "{}\n{}{}.", failure.message(), wrote, advice);
}

}  // namespace tarn::cli
