#include <arrow/ipc/writer.h>

#include "tarn/record/arrow_batch.h"
#include "tarn/record/codecs.h"
#include "tarn/record/testing.h"

namespace tarn {
namespace {

TEST(DecodeArrowMessageTest, ReadsWhatArrowWritesWhetherOrNotEachBufferIsCompressed) {
  const auto schema = arrow::schema(
      {{"s", arrow::utf8()},
       {"m", arrow::map(arrow::utf8(), arrow::list(arrow::boolean()))},
       {"r", arrow::struct_({{"d", arrow::decimal128(9, 2)}, {"b", arrow::binary()}})}});
  const RowsPtr rows = RowsOf(schema, fmt::format(R"([["{}", [["k", [true, null]]], ["1.50", ""]],
      [null, null, null], ["é", [], [null, "x"]]])",
                                                  std::string(1000, 'a')));
  for (const auto& codec :
       {Must(ZstdCodec(3)), Must(Lz4Codec()), std::shared_ptr<arrow::util::Codec>()}) {
    for (const std::optional<double> savings : {std::optional(0.5), std::optional<double>()}) {
      auto options = arrow::ipc::IpcWriteOptions::Defaults();
      options.codec = codec;
      options.min_space_savings = savings;
      for (const RowsPtr& part : {rows, rows->Slice(1), rows->Slice(3)}) {
        const auto message = Must(arrow::ipc::SerializeRecordBatch(*part, options));
        EXPECT_TRUE(Must(DecodeArrowMessage(message->ToString(), schema))->Equals(*part));
      }
    }
  }
}

TEST(DecodeArrowMessageTest, RefusesTextThatIsCutInsideACharacter) {
  const arrow::BinaryArray halves(2, arrow::Buffer::FromVector(std::vector<int32_t>{0, 1, 2}),
                                  arrow::Buffer::FromString("é"));
  const auto rows =
      arrow::RecordBatch::Make(arrow::schema({{"s", arrow::binary()}}), 2, {halves.data()});
  const std::string batch = Must(EncodeArrowBatch(*rows, SchemaId(1), nullptr));
  Must(DecodeArrowBatch(BatchView(batch), rows->schema()));
  EXPECT_TRUE(Fails(DecodeArrowBatch(BatchView(batch), arrow::schema({{"s", arrow::utf8()}})),
                    Code::kCorrupt, "column 's': Invalid UTF8"));
}

}  // namespace
}  // namespace tarn
