#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/cli/bad_rows.h"
#include "tarn/cli/connect.h"
#include "tarn/cli/progress_bar.h"
#include "tarn/cli/terminal.h"
#include "tarn/client/convert.h"
#include "tarn/model/partition_spec.h"
#include "tarn/model/table_options.h"
#include "tarn/sql/runner.h"
#include "tarn/sql/statement.h"
#include "tarn/textio/inference.h"
#include "tarn/textio/unpacker.h"
#include "tarn/textio/value_parser.h"
#include "tarn/transfer/loader.h"

namespace tarn::cli {
namespace {

std::string RowCount(int64_t rows) { return fmt::format("{} row{}", rows, rows == 1 ? "" : "s"); }

std::string SpoolDirectory() {
  const char* temporary = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return temporary != nullptr ? temporary : "/tmp";
}

Status ReadWholeFile(const std::string& path, const InputOptions& options,
                     const Unpacker::Sink& sink) {
  ARROW_ASSIGN_OR_RAISE(Input input, Input::Open(path));
  const auto unpacker = Unpacker::Make(options, sink, path, SpoolDirectory());
  while (!unpacker->IsSated()) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, input.Read(std::chrono::hours(1)));
    if (bytes && bytes->empty()) break;
    if (bytes) ARROW_RETURN_NOT_OK(unpacker->Feed(*bytes));
  }
  return unpacker->Feed("");
}

/// Fails if a table that exists already differs from what the flags of --create ask for.
Status CheckIsAsAsked(const TableDescriptor& table, const ProduceArgs& args) {
  using namespace table_option;
  const std::vector<Field>& columns = table.schema.columns;
  std::vector<std::string> key;
  for (const std::string& name : SplitList(args.key)) {
    const auto column = MatchField(columns, name);
    key.push_back(column.ok() ? columns[*column].name : name);
  }
  const auto terms = [](const std::string& spec) { return ParsePartitionSpec(spec).ValueOr({}); };
  const bool has_lake = kLakeEnabled.Flag(table.properties);
  const std::string spec =
      kIcebergPartitionSpec.Text(table.properties) + kPaimonPartitionSpec.Text(table.properties);
  const char* flag =
      !key.empty() && !std::ranges::is_permutation(key, table.schema.primary_key) ? "--key"
      : args.no_lake && has_lake                                                  ? "--no-lake"
      : args.lake_partition && (!has_lake || terms(*args.lake_partition) != terms(spec))
          ? "--lake-partition"
          : nullptr;
  if (flag == nullptr) return Status::OK();
  return Error(Code::kInvalid,
               "the table exists, and is not as {0} says; leave {0} out to use it as it is", flag);
}

/// One run of the command. With `--create`, the table is opened only once a sample has been seen.
class Production {
 public:
  Production(Client& server, const ProduceArgs& args, InputOptions options)
      : server_(server), args_(args), path_(PathOf(args.table)), options_(std::move(options)) {}

  Status Run(Input& input) {
    if (args_.bad_rows) {
      ARROW_RETURN_NOT_OK(bad_rows_.Open(*args_.bad_rows, args_.file, options_.skip > 0));
      options_.dead_letter = [this](std::string_view header, std::string_view text,
                                    const Status& why) {
        bar_.Clear();
        return bad_rows_.Add(header, text, why);
      };
    }
    bool exists = true;
    if (args_.create)
      ARROW_RETURN_NOT_OK(client::FromPublic(server_.admin.TableExists(path_, exists)));
    std::error_code no_file;
    file_bytes_ = std::filesystem::file_size(args_.file, no_file);
    if (no_file || args_.file == "-") file_bytes_ = 0;
    if (exists) ARROW_RETURN_NOT_OK(OpenTable());
    if (args_.create && exists) {
      ARROW_RETURN_NOT_OK(CheckIsAsAsked(loader_->table(), args_));
      PrintNote("note: the table exists, so it is used as it is");
    }
    Status outcome = FeedInput(input);
    if (loader_) outcome = loader_->Finish(outcome);
    bar_.Clear();
    return loader_ ? Report(outcome) : outcome;
  }

 private:
  /// Rows go out as soon as they are read, so an open pipe is never behind by more than the
  /// writer's batching delay.
  Status FeedInput(Input& input) {
    constexpr Millis kIdle(200);
    constexpr int kIdlesBeforeInferring = 10;
    unpacker_ = Unpacker::Make(options_,
                               {[this](std::string_view text) { return OnText(text); },
                                [this](const arrow::RecordBatch& batch) { return OnBatch(batch); }},
                               file_bytes_ > 0 ? args_.file : "", SpoolDirectory());
    for (int idles = 0; !unpacker_->IsSated();) {
      ARROW_ASSIGN_OR_RAISE(const auto bytes, input.Read(kIdle));
      if (bytes && bytes->empty()) break;
      read_bytes_ += bytes.value_or("").size();
      if (bytes) ARROW_RETURN_NOT_OK(unpacker_->Feed(*bytes));
      if (!bytes && loader_) ARROW_RETURN_NOT_OK(loader_->Idle());
      if (!bytes && std::ranges::count(sample_, '\n') > 1 && ++idles >= kIdlesBeforeInferring)
        ARROW_RETURN_NOT_OK(CreateFromSample(false));
    }
    return unpacker_->Feed("");
  }

  Status OnText(std::string_view text) {
    constexpr size_t kSampleBytes = 16 << 20;
    if (loader_) return ShowProgress(loader_->Feed(text));
    sample_ += text;
    return text.empty() || sample_.size() >= kSampleBytes ? CreateFromSample(text.empty())
                                                          : Status::OK();
  }

  Status OnBatch(const arrow::RecordBatch& batch) {
    if (!loader_) ARROW_RETURN_NOT_OK(Create(InferColumns(*batch.schema())));
    return ShowProgress(loader_->Feed(batch));
  }

  Status ShowProgress(Status fed) {
    const double fraction =
        unpacker_->progress() >= 0 || file_bytes_ == 0
            ? unpacker_->progress()
            : static_cast<double>(read_bytes_) / static_cast<double>(file_bytes_);
    bar_.Show(loader_->reader().rows(), fraction);
    return fed;
  }

  Status CreateFromSample(bool is_whole) {
    const std::string sample = std::exchange(sample_, {});
    ARROW_RETURN_NOT_OK(Create(InferColumns(sample, is_whole, options_)));
    ARROW_RETURN_NOT_OK(OnText(sample));
    return is_whole ? OnText("") : Status::OK();
  }

  Status Create(Result<std::vector<Field>> columns) {
    ARROW_RETURN_NOT_OK(WithContext(columns.status(), "no table was created"));
    TableDescriptor table{.schema = {*std::move(columns)}};
    if (!args_.key.empty())
      std::erase_if(table.schema.columns,
                    [](const Field& column) { return column.name == kDeletedColumn; });
    for (const std::string& name : SplitList(args_.key)) {
      const auto column = MatchField(table.schema.columns, name);
      ARROW_RETURN_NOT_OK(WithContext(column.status(), "--key"));
      table.schema.columns[*column].type.nullable = false;
      table.schema.primary_key.push_back(table.schema.columns[*column].name);
    }
    // One column suits every lake format, and lets `tarn lookup` find the rows that share it.
    if (!table.schema.primary_key.empty()) table.bucket_keys = {table.schema.primary_key.at(0)};
    ARROW_RETURN_NOT_OK(WithContext(CheckTakesInput(client::FromPublic(path_), table, options_),
                                    "no table was created"));
    if (!args_.no_lake) table.properties.emplace(table_option::kLakeEnabled.key, "true");
    if (args_.lake_partition) {
      const bool is_paimon = sql::ClusterLakeFormat(server_.admin) == "paimon";
      const Option& spec =
          is_paimon ? table_option::kPaimonPartitionSpec : table_option::kIcebergPartitionSpec;
      table.properties[std::string(spec.key)] = *args_.lake_partition;
    }
    ARROW_RETURN_NOT_OK(
        WithContext(client::FromPublic(server_.admin.CreateTable(path_, client::ToPublic(table))),
                    "no table was created"));
    ARROW_RETURN_NOT_OK(OpenTable());
    table.bucket_count = loader_->table().bucket_count;
    return PrintResult(sql::CreateTableText(client::FromPublic(path_), table) + ";\n");
  }

  Status OpenTable() {
    transfer::Loader::Origin origin{.spool_directory = SpoolDirectory()};
    if (file_bytes_ > 0) origin.read_again = std::bind_front(ReadWholeFile, args_.file, options_);
    struct stat standard_input{};
    const bool is_redirected_file = args_.file == "-" &&
                                    ::fstat(STDIN_FILENO, &standard_input) == 0 &&
                                    S_ISREG(standard_input.st_mode);
    origin.is_open_ended = !is_redirected_file;
    auto table = server_.OpenStream(args_.table);
    if (CodeOf(table.status()) == Code::kTableNotExist)
      return Error(Code::kTableNotExist, "{}; --create makes it", table.status().message());
    ARROW_RETURN_NOT_OK(table);
    return transfer::Loader::Open(*std::move(table), options_, std::move(origin)).Value(&loader_);
  }

  Status Report(const Status& outcome) const {
    for (const std::string& note : loader_->Notes()) PrintNote("note: " + note);
    std::string wrote = fmt::format(
        "Wrote {} to {}", RowCount(loader_->sender().durable().written()), path_.ToString());
    if (bad_rows_.count() > 0)
      wrote += fmt::format(", and set {} aside in {}", bad_rows_.count(), *args_.bad_rows);
    if (!outcome.ok())
      return Error(CodeOf(outcome), "{}\n{}{}.", outcome.message(), wrote, Advice(outcome));
    if (loader_->reader().rows() < options_.skip) {
      return Error(Code::kInvalid, "--skip is {}, but the input has only {}", options_.skip,
                   RowCount(loader_->reader().rows()));
    }
    PrintNote(wrote);
    return Status::OK();
  }

  std::string Advice(const Status& failure) const {
    const int64_t resume = loader_->sender().durable().rows;
    const int64_t unknown = loader_->sender().sent().rows - resume;
    std::string advice = fmt::format(". To resume, run the command again with --skip {}", resume);
    if (CodeOf(failure) == Code::kAuthorization && resume == 0) return "";
    if (unknown > 0) {
      return advice +
             fmt::format(". The next {} went out {}, so resuming may store some of them twice",
                         RowCount(unknown),
                         client::ToPublic(failure).IsRetriable()
                             ? "without an answer"
                             : "in batches of which only the bad one is sure to have failed");
    }
    if (CodeOf(failure) == Code::kStale)
      return loader_->was_stopped_in_time() && resume > 0 ? advice : "";
    if (loader_->reader().failed_at_row()) {
      return fmt::format(
          ". Fix that row and resume with --skip {}, or leave it out with --skip {}. "
          "--bad-rows FILE sets all such rows aside",
          resume, loader_->reader().rows() + 1);
    }
    return CodeOf(failure) == Code::kInvalid && resume == 0 ? "" : advice;
  }

  Client& server_;
  const ProduceArgs& args_;
  const fluss::TablePath path_;
  InputOptions options_;
  ProgressBar bar_;
  BadRows bad_rows_;
  std::unique_ptr<Unpacker> unpacker_;
  uint64_t file_bytes_ = 0, read_bytes_ = 0;
  std::string sample_;
  std::unique_ptr<transfer::Loader> loader_;
};

}  // namespace

Status Produce(const ClientArgs& client, const ProduceArgs& args) {
  ARROW_ASSIGN_OR_RAISE(InputOptions options, InputOptions::From(args.flags));
  ARROW_ASSIGN_OR_RAISE(Input input, Input::Open(args.file));
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  return Production(server, args, std::move(options)).Run(input);
}

}  // namespace tarn::cli
