// The native half of ./dev bench: loads event rows into a server, and runs the bare loop that its
// tiering is measured against. Each command prints one JSON object.

#include <ctime>
#include <random>

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <chrono>
#include "tarn/base/text.h"
#include "tarn/client/convert.h"
#include "tarn/model/datum.h"
#include "tarn/record/split.h"

namespace tarn {
namespace {

constexpr int64_t kRowsPerBatch = 8192;

/// Event rows: an id out of 100,000, a time within `days`, one of 8 types, and about 100 bytes of
/// JSON. The same rows in every run.
class Events {
 public:
  explicit Events(int64_t days) : days_(days) {}

  Result<RowsPtr> Next(int64_t rows) {
    constexpr int64_t kStartMs = 1'777'593'600'000;  // 2026-05-01
    constexpr int64_t kDayMs = 86'400'000;
    constexpr const char* kTypes[] = {"login", "search", "view",   "order",
                                      "pay",   "ship",   "review", "logout"};
    ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(Schema()));
    std::vector<Datum> row(4);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t time = kStartMs + made_++ % days_ * kDayMs + Below(kDayMs);
      row[0] = fmt::format("user-{}", Below(100'000));
      row[1] = time;
      row[2] = std::string(kTypes[Below(8)]);
      row[3] = fmt::format(
          R"({{"session":"{:012x}","page":"/products/{}","amount":{}.{:02},"currency":"EUR","client":"web"}})",
          Below(int64_t{1} << 48), Below(10'000), Below(500), Below(100));
      checksum_ += static_cast<uint64_t>(time);
      ARROW_RETURN_NOT_OK(builder->Append(row));
    }
    return builder->Finish();
  }

  static std::shared_ptr<arrow::Schema> Schema() {
    return ToArrowSchema(
        {{"id"}, {"event_time", {TypeKind::kTimestampLtz, true, 3}}, {"event_type"}, {"payload"}});
  }

  /// The sum of the times in milliseconds, modulo 2^64.
  uint64_t checksum() const { return checksum_; }

 private:
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  const int64_t days_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  int64_t made_ = 0;
  uint64_t checksum_ = 0;
};

Status Load(const std::string& server, const std::string& name, int64_t rows, int64_t days) {
  using client::FromPublic;
  fluss::Configuration config;
  config.bootstrap_servers = server;
  config.writer_batch_size = 1 << 20;
  config.writer_batch_timeout_ms = 10'000;
  config.writer_buffer_memory_size = 256 << 20;
  fluss::Connection connection;
  fluss::Table table;
  fluss::AppendWriter writer;
  ARROW_RETURN_NOT_OK(FromPublic(fluss::Connection::Create(config, connection)));
  ARROW_RETURN_NOT_OK(FromPublic(connection.GetTable({"fluss", name}, table)));
  ARROW_RETURN_NOT_OK(FromPublic(table.NewAppend().CreateWriter(writer)));
  Events events(days);
  for (int64_t left = rows; left > 0; left -= 8 * kRowsPerBatch) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr batch, events.Next(std::min(left, 8 * kRowsPerBatch)));
    ARROW_RETURN_NOT_OK(FromPublic(writer.AppendArrowBatch(batch)));
  }
  ARROW_RETURN_NOT_OK(FromPublic(writer.Flush()));
  fmt::print("{{\"checksum\": {}}}\n", events.checksum());
  return Status::OK();
}

/// Adds 1 to the balance of `rows` keys: in order if the seed is 0, and otherwise at random.
Status Upsert(const std::string& server, const std::string& name, int64_t rows, int64_t keys,
              uint64_t seed) {
  using client::FromPublic;
  fluss::Connection connection;
  fluss::Table table;
  fluss::UpsertWriter writer;
  ARROW_RETURN_NOT_OK(FromPublic(fluss::Connection::Create({server}, connection)));
  ARROW_RETURN_NOT_OK(FromPublic(connection.GetTable({"fluss", name}, table)));
  ARROW_RETURN_NOT_OK(FromPublic(table.NewUpsert().CreateWriter(writer)));
  std::mt19937_64 random(seed);
  fluss::GenericRow row;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < rows; ++i) {
    row.SetInt64(0, seed == 0 ? i : static_cast<int64_t>(random() % keys));
    row.SetInt64(1, 1);
    row.SetString(2, fmt::format("note {:016x}", random()));
    ARROW_RETURN_NOT_OK(FromPublic(writer.Upsert(row)));
  }
  ARROW_RETURN_NOT_OK(FromPublic(writer.Flush()));
  fmt::print("{{\"seconds\": {}}}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return Status::OK();
}

/// Decodes zstd Arrow batches from memory and encodes them as one Parquet stream that goes nowhere:
/// no disk, checksums, validation, system columns or partitions.
Status Bare(int64_t rows) {
  Events events(30);
  auto write_options = arrow::ipc::IpcWriteOptions::Defaults();
  write_options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(write_options.codec,
                        arrow::util::Codec::Create(arrow::Compression::ZSTD, 3));
  std::vector<std::shared_ptr<arrow::Buffer>> encoded;
  for (int64_t left = rows; left > 0; left -= kRowsPerBatch) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr batch, events.Next(std::min(left, kRowsPerBatch)));
    ARROW_ASSIGN_OR_RAISE(encoded.emplace_back(),
                          arrow::ipc::SerializeRecordBatch(*batch, write_options));
  }

  const std::clock_t start = std::clock();
  const auto schema = Events::Schema();
  auto read_options = arrow::ipc::IpcReadOptions::Defaults();
  read_options.use_threads = false;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  const auto sink = std::make_shared<arrow::io::MockOutputStream>();
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(arrow::Compression::ZSTD)
                              ->compression_level(1)
                              ->build();
  ARROW_ASSIGN_OR_RAISE(
      const auto writer,
      parquet::arrow::FileWriter::Open(*schema, arrow::default_memory_pool(), sink, properties));
  for (const auto& bytes : encoded) {
    arrow::io::BufferReader input(bytes);
    ARROW_ASSIGN_OR_RAISE(const RowsPtr batch, arrow::ipc::ReadRecordBatch(schema, &no_dictionaries,
                                                                           read_options, &input));
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*batch));
  }
  ARROW_RETURN_NOT_OK(writer->Close());
  fmt::print(
      "{{\"rows\": {}, \"cpu_seconds\": {}, \"bytes\": {}}}\n", writer->metadata()->num_rows(),
      static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, sink->GetExtentBytesWritten());
  return Status::OK();
}

Status Run(const std::vector<std::string>& args) {
  const auto number = [&](size_t i) {
    return std::max<int64_t>(ParseNumber<int64_t>(args[i]).value_or(1), 1);
  };
  if (args.size() == 5 && args[0] == "load") return Load(args[1], args[2], number(3), number(4));
  if (args.size() == 6 && args[0] == "upsert")
    return Upsert(args[1], args[2], number(3), number(4),
                  ParseNumber<uint64_t>(args[5]).value_or(0));
  if (args.size() == 2 && args[0] == "bare") return Bare(number(1));
  return Error(Code::kInvalid,
               "usage: tarn_bench load SERVER TABLE ROWS DAYS | upsert SERVER TABLE ROWS KEYS SEED "
               "| bare ROWS");
}

}  // namespace
}  // namespace tarn

int main(int argc, char** argv) {
  const tarn::Status status = tarn::Catching(tarn::Code::kUnknown, "tarn_bench",
                                             [&] { return tarn::Run({argv + 1, argv + argc}); });
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}
