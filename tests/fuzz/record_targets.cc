// Frames, batches, rows and keys.

#include <arrow/compare.h>
#include <arrow/record_batch.h>

#include "samples.h"
#include "targets.h"
#include "tarn/paimon/binary_row.h"
#include "tarn/record/arrow_batch.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/key.h"
#include "tarn/record/kv_batch.h"
#include "tarn/record/log_format.h"
#include "tarn/rpc/api.h"
#include "tarn/rpc/frame.h"

namespace tarn::fuzz {
namespace {

constexpr size_t kSchemas = 16;

/// The first half are flat.
const std::vector<Field>& ColumnsNumbered(size_t number) {
  static const auto kAll = [] {
    SeededRandom random(1);
    std::vector<std::vector<Field>> all(kSchemas);
    for (size_t i = 0; i < kSchemas; ++i) all[i] = RandomColumns(random, i < kSchemas / 2 ? 0 : 2);
    return all;
  }();
  return kAll[number % kSchemas];
}

Inputs FrameSeeds() {
  pb::GetProducerOffsetsRequest message;
  message.set_producer_id("someone");
  return {WithChoice(3, EncodeRequest(1000, 1, message) + EncodeResponse(1, message) +
                            EncodeErrorResponse(2, Error(Code::kInvalid, "no")))};
}

/// The frames of a stream that arrives `step` bytes at a time.
Result<Inputs> FramesOf(std::string_view stream, size_t step) {
  FrameBuffer buffer(1 << 20);
  Inputs frames;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto frame, buffer.Next());
    if (frame) {
      frames.emplace_back(*frame);
      continue;
    }
    if (stream.empty()) return frames;
    const std::span<char> space = buffer.Space();
    const size_t size = stream.copy(space.data(), std::min(step, space.size()));
    stream.remove_prefix(size);
    buffer.Received(size);
  }
}

Status RunFrames(std::string_view input) {
  const size_t step = 1 + TakeChoice(input, 256);
  ARROW_ASSIGN_OR_RAISE(const Inputs frames, FramesOf(input, step));
  Require(frames == Must(FramesOf(input, SIZE_MAX)), "frames are the same however they arrive");
  for (const std::string& frame : frames) {
    (void)DecodeResponse(frame);
    ARROW_RETURN_NOT_OK(DecodeRequest(frame));
  }
  return Status::OK();
}

constexpr std::optional<RowFormat> kLogFormats[] = {std::nullopt, RowFormat::kCompacted,
                                                    RowFormat::kIndexed};

Inputs BatchSeeds() {
  SeededRandom random(2);
  Inputs seeds;
  for (size_t choice = 0; choice < kSchemas * std::size(kLogFormats); ++choice) {
    constexpr const char* kNames[] = {"arrow", "compacted", "indexed"};
    constexpr const char* kCodecs[] = {"none", "zstd", "none", "lz4_frame"};
    TableInfo table;
    table.descriptor.schema.columns = ColumnsNumbered(choice);
    table.descriptor.properties = {{"table.log.format", kNames[choice / kSchemas]},
                                   {"table.log.arrow.compression.type", kCodecs[choice % 4]}};
    const RowsPtr rows = RandomBatch(random, ColumnsNumbered(choice), 3);
    seeds.push_back(WithChoice(
        choice,
        Must(Must(BatchEncoder::For(table)).Encode(*rows, choice % 3 == 0 ? "\1\1\1" : ""))));
  }
  return seeds;
}

/// Takes every other column, and one that was added after the batch was written.
Status CheckArrowBatch(std::vector<Field> columns, BatchView batch) {
  const size_t width = columns.size();
  const auto whole = [&] {
    return DecodeArrowBatch(batch, ToArrowSchema({columns.begin(), columns.end() - 1}));
  };
  columns.push_back({"added", DataType::Array({TypeKind::kString})});
  const auto schema = ToArrowSchema(columns);
  const ArrowLayout layout(*schema);
  ARROW_RETURN_NOT_OK(layout.Check(batch, width));
  std::vector<int32_t> projection;
  for (size_t i = width % 2; i <= width; i += 2) projection.push_back(static_cast<int32_t>(i));
  std::string projected;
  Must(layout.Project(batch, width, projection, projected));
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, whole());
  const RowsPtr expected = Must(Must(InSchema(rows, schema))->SelectColumns(projection));
  const RowsPtr found =
      Must(DecodeArrowBatch(BatchView(Must(AcceptBatch(projected))), expected->schema()));
  Require(found->Equals(*expected, false, arrow::EqualOptions().nans_equal(true)),
          "a projection has the batch's values");
  // What key tables and text output do with a batch.
  for (const auto& column : rows->columns()) {
    for (int64_t row = 0; row < std::min<int64_t>(rows->num_rows(), 100); ++row)
      DatumAt(*column, row);
  }
  return Status::OK();
}

Status RunBatch(std::string_view input) {
  const size_t choice = TakeChoice(input, kSchemas * std::size(kLogFormats));
  std::string sent(input);
  FixLogBatch(sent);
  ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(sent));
  if (batches.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const SharedBytes batch, AcceptBatch(sent));
  const auto format = kLogFormats[choice / kSchemas];
  if (!format) return CheckArrowBatch(ColumnsNumbered(choice), BatchView(batch));
  ARROW_RETURN_NOT_OK(CheckRowBatch(*format, ColumnsNumbered(choice), BatchView(batch)));
  Must(Must(BatchDecoder(format, ColumnsNumbered(choice)).Decode(BatchView(batch)))
           .rows->ValidateFull());
  return Status::OK();
}

RowFormat RowFormatNumbered(size_t choice) {
  return choice < kSchemas ? RowFormat::kCompacted : RowFormat::kIndexed;
}

Inputs RowSeeds() {
  SeededRandom random(3);
  Inputs seeds;
  for (size_t choice = 0; choice < 2 * kSchemas; ++choice) {
    const std::vector<Field>& columns = ColumnsNumbered(choice);
    Must(PutRow(RowFormatNumbered(choice), columns, RandomRow(random, columns),
                seeds.emplace_back(WithChoice(choice, ""))));
  }
  for (size_t flat = 0; flat < kSchemas / 2; ++flat) {
    const std::vector<Field>& columns = ColumnsNumbered(flat);
    seeds.push_back(
        WithChoice(2 * kSchemas + flat, paimon::EncodeRow(columns, RandomRow(random, columns))));
  }
  return seeds;
}

Status RunRow(std::string_view input) {
  const size_t choice = TakeChoice(input, 3 * kSchemas);
  const std::vector<Field>& columns = ColumnsNumbered(choice);
  if (choice >= 2 * kSchemas) return paimon::DecodeRow(columns, input).status();
  const RowFormat format = RowFormatNumbered(choice);
  RowParser parser(format, 1 << 20);
  ARROW_ASSIGN_OR_RAISE(const Values row, parser.Parse(columns, input));
  Must(BatchOf(columns, {row})->ValidateFull());
  std::string written, again;
  Must(PutRow(format, columns, row, written));
  Must(PutRow(format, columns, Must(RowParser(format, 1 << 20).Parse(columns, written)), again));
  Require(written == again, "a row that is read and written stays the same");
  return Status::OK();
}

/// Of one column in Iceberg's encoding, or of all up to it in the compacted one.
Result<KeyEncoder> KeyNumbered(size_t choice) {
  const std::vector<Field>& columns = ColumnsNumbered(choice % 8);
  std::vector<std::string> key = NamesOf(columns);
  key.resize(1 + choice / 8 % columns.size());
  if (choice < 64) return KeyEncoder::For(KeyEncoding::kCompacted, columns, key);
  return KeyEncoder::For(KeyEncoding::kIceberg, columns, {key.back()});
}

Status RunKey(std::string_view input) {
  const size_t choice = TakeChoice(input, 128);
  ARROW_ASSIGN_OR_RAISE(const KeyEncoder encoder, KeyNumbered(choice));
  Values row(ColumnsNumbered(choice % 8).size());
  ARROW_RETURN_NOT_OK(encoder.Decode(input, row));
  std::string key;
  Must(encoder.Encode(row, key));
  return Status::OK();
}

Inputs KeySeeds() {
  SeededRandom random(4);
  Inputs seeds;
  for (size_t choice = 0; choice < 128; ++choice) {
    std::vector<Field> columns = ColumnsNumbered(choice % 8);
    for (Field& column : columns) column.type.nullable = false;
    std::string key;
    Must(Must(KeyNumbered(choice)).Encode(RandomRow(random, columns), key));
    // Iceberg's encoding does not take every type.
    if (choice < 64 || RunKey(WithChoice(choice, key)).ok())
      seeds.push_back(WithChoice(choice, key));
  }
  return seeds;
}

Inputs KeyBatchSeeds() {
  std::string records;
  PutKvRecord({"key", "row"}, records);
  PutKvRecord({"deleted", std::nullopt}, records);
  return {WithChoice(0, MakeKvBatch(SchemaId(1), 2, records)),
          WithChoice(1, MakeValueBatch({KvValue{SchemaId(1), "row"}.ToString(),
                                        KvValue{SchemaId(2), ""}.ToString()}))};
}

Status RunKeyBatch(std::string_view input) {
  if (TakeChoice(input, 2) == 0) {
    std::string batch(input);
    FixKeyBatch(batch);
    return KvBatch::Parse(batch).status();
  }
  ARROW_ASSIGN_OR_RAISE(const auto values, SplitValueBatch(input));
  for (const std::string_view value : values) ARROW_RETURN_NOT_OK(KvValue::Parse(value));
  return Status::OK();
}

}  // namespace

void FixLogBatch(std::string& batch) {
  if (batch.size() >= BatchView::kHeaderSize) FinishBatch(batch);
}

void FixKeyBatch(std::string& batch) {
  constexpr size_t kWriterAt = 12, kSequenceAt = 20, kHeaderSize = 28;
  if (batch.size() < kHeaderSize) return;
  Store(batch.data(), static_cast<uint32_t>(batch.size() - sizeof(uint32_t)));
  SetKvBatchWriter(batch, Load<int64_t>(&batch[kWriterAt]), Load<int32_t>(&batch[kSequenceAt]));
}

const Target kFrames{"frames", FrameSeeds, RunFrames, 2000};
const Target kBatches{"batches", BatchSeeds, RunBatch, 3000};
const Target kRows{"rows", RowSeeds, RunRow, 3000};
const Target kKeys{"keys", KeySeeds, RunKey, 2000};
const Target kKeyBatches{"key-batches", KeyBatchSeeds, RunKeyBatch, 2000};

}  // namespace tarn::fuzz
