#include "tarn/lake/files/parquet_encoder.h"

#include <cmath>

#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include "tarn/lake/files/text_key.h"
#include "tarn/model/datum.h"
#include "tarn/record/testing.h"
#include "tarn/serde/cast.h"

namespace tarn {
namespace {

/// Gives the same rows to both encoders, and has Arrow's reader compare the files.
class FlatEncoderTest : public testing::TestWithParam<bool> {
 protected:
  struct File {
    std::shared_ptr<arrow::io::BufferOutputStream> out;
    std::unique_ptr<ParquetEncoder> encoder;
    std::unique_ptr<parquet::arrow::FileReader> reader;
  };

  void Open(const std::shared_ptr<arrow::Schema>& schema) {
    Must(RegisterKernels());
    parquet::WriterProperties::Builder builder;
    builder.compression(arrow::Compression::ZSTD)->compression_level(1)->enable_page_checksum();
    builder.data_pagesize(16 << 10)->dictionary_pagesize_limit(32 << 10);
    if (!GetParam()) builder.disable_dictionary();
    const auto properties = builder.build();
    std::shared_ptr<parquet::SchemaDescriptor> columns;
    Must(parquet::arrow::ToParquetSchema(schema.get(), *properties, &columns));
    const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(columns->schema_root());
    for (File* file : {&flat_, &arrow_}) {
      file->out = Must(arrow::io::BufferOutputStream::Create());
      const auto open = file == &flat_ ? ParquetEncoder::OpenFlat : ParquetEncoder::OpenArrow;
      file->encoder = Must(open({schema, root, properties, file->out}));
    }
  }

  void Write(const RowsPtr& rows, const std::vector<uint32_t>& selection = {}) {
    for (File* file : {&flat_, &arrow_}) Must(file->encoder->Write(*rows, selection));
  }

  void EndRowGroup() {
    for (File* file : {&flat_, &arrow_}) Must(file->encoder->EndRowGroup());
  }

  void ExpectTheSameFiles() {
    parquet::ReaderProperties checking;
    checking.set_page_checksum_verification(true);
    for (File* file : {&flat_, &arrow_}) {
      Must(file->encoder->Finish());
      parquet::arrow::FileReaderBuilder builder;
      Must(builder.Open(std::make_shared<arrow::io::BufferReader>(Must(file->out->Finish())),
                        checking));
      file->reader = Must(builder.Build());
    }
    const auto got = Must(flat_.reader->ReadTable()), wanted = Must(arrow_.reader->ReadTable());
    const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
    EXPECT_TRUE(got->Equals(*wanted, exactly));
    const auto ours = flat_.reader->parquet_reader()->metadata();
    const auto theirs = arrow_.reader->parquet_reader()->metadata();
    ASSERT_EQ(ours->num_row_groups(), theirs->num_row_groups());
    for (int group = 0; group < ours->num_row_groups(); ++group) {
      for (int column = 0; column < ours->num_columns(); ++column) {
        SCOPED_TRACE(fmt::format("{} of group {}", got->field(column)->name(), group));
        const auto a = ours->RowGroup(group)->ColumnChunk(column);
        const auto b = theirs->RowGroup(group)->ColumnChunk(column);
        EXPECT_EQ(Summary(*a), Summary(*b));
      }
    }
  }

  static std::string Summary(const parquet::ColumnChunkMetaData& chunk) {
    const auto stats = chunk.encoded_statistics();
    std::ostringstream out;
    out << chunk.num_values() << ' ' << chunk.has_dictionary_page() << stats->has_null_count << ' '
        << stats->null_count << ' ' << stats->has_min << stats->has_max << ' ' << stats->min()
        << ' ' << stats->max();
    if (const auto sizes = chunk.size_statistics()) out << *sizes;
    return out.str();
  }

  /// Of few letters, with zeros among them, and often alike for their first 15 to 17.
  std::string RandomText() {
    std::string text(random_.Below(2) == 0 ? 14 : 0, 'm');
    for (auto left = random_.Below(9); left > 0; --left) text += "\0am\xff"[random_.Below(4)];
    return text;
  }

  /// One in `one_in` values is null, or none for 0.
  RowsPtr RandomRows(int64_t count, uint64_t one_in) {
    const auto builder = Must(BatchBuilder::Make(mixed_));
    for (int64_t i = 0; i < count; ++i) {
      const auto number = static_cast<int64_t>(random_.Next());
      const double real = number % 50 == 0 ? NAN : static_cast<double>(number % 7) * -0.5;
      std::vector<Datum> row{number,     number % 100, number % 9'999, number / 1000,
                             real,       real,         RandomText(),   RandomText(),
                             number & 1, number % 100, Int128{number}, ++serial_};
      for (Datum& value : std::span(row).first(row.size() - 1))
        if (one_in > 0 && random_.Below(one_in) == 0) value = Datum();
      Must(builder->Append(row));
    }
    return Must(builder->Finish());
  }

  const std::shared_ptr<arrow::Schema> mixed_ = arrow::schema(
      {arrow::field("long", arrow::int64()), arrow::field("int", arrow::int32()),
       arrow::field("date", arrow::date32()),
       arrow::field("time", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
       arrow::field("float", arrow::float32()), arrow::field("double", arrow::float64()),
       arrow::field("bytes", arrow::binary()), arrow::field("more", arrow::binary()),
       arrow::field("bool", arrow::boolean()), arrow::field("tiny", arrow::int8()),
       arrow::field("decimal", arrow::decimal128(30, 2)),
       arrow::field("required", arrow::int64(), false)});
  SeededRandom random_{1};
  int64_t serial_ = 0;
  File flat_, arrow_;
};

TEST_P(FlatEncoderTest, SlicesAndSelectionsWithAndWithoutNulls) {
  Open(mixed_);
  for (int round = 0; round < 24; ++round) {
    const RowsPtr rows = RandomRows(2'000, std::array{0, 3, 0, 1, 500}[round % 5])->Slice(round);
    std::vector<uint32_t> selection;
    for (uint32_t row = 0; row < rows->num_rows() && round % 3 == 0; ++row)
      if (random_.Below(3) == 0) selection.push_back(row);
    Write(rows, selection);
    if (round == 2 || round == 3) EndRowGroup();  // The second is all nulls.
  }
  ExpectTheSameFiles();
}

TEST_P(FlatEncoderTest, EachPageHasItsOwnBoundsAndFirstRow) {
  const auto schema = arrow::schema({arrow::field("text", arrow::utf8())});
  Open(schema);
  const auto text_of = [](int64_t row) { return fmt::format("{:07}", row / 3); };
  const auto builder = Must(BatchBuilder::Make(schema));
  constexpr int64_t kRows = 50'000;
  for (int64_t row = 0; row < kRows; ++row) Must(builder->Append({text_of(row)}));
  Write(Must(builder->Finish()));
  ExpectTheSameFiles();
  const auto index = flat_.reader->parquet_reader()->GetPageIndexReader()->RowGroup(0);
  const auto pages = index->GetOffsetIndex(0)->page_locations();
  const auto bounds = index->GetColumnIndex(0);
  ASSERT_GT(pages.size(), 10U);
  for (size_t i = 0; i < pages.size(); ++i) {
    const int64_t end = i + 1 < pages.size() ? pages[i + 1].first_row_index : kRows;
    EXPECT_EQ(bounds->encoded_min_values()[i], text_of(pages[i].first_row_index));
    EXPECT_EQ(bounds->encoded_max_values()[i], text_of(end - 1));
  }
}

TEST_P(FlatEncoderTest, EmptyAndVeryLongTexts) {
  const auto schema = arrow::schema({arrow::field("text", arrow::utf8())});
  Open(schema);
  Write(RowsOf(schema, R"([[""], [""]])"));
  EndRowGroup();
  Write(
      RowsOf(schema, fmt::format(R"([["a"], ["{}"], [null], ["b"]])", std::string(1 << 20, 'z'))));
  ExpectTheSameFiles();
}

TEST_P(FlatEncoderTest, APageOfManyNullsAndAFileOfNoRows) {
  const auto schema = arrow::schema({arrow::field("n", arrow::int32())});
  Open(schema);
  ExpectTheSameFiles();
  Open(schema);
  Write(arrow::RecordBatch::Make(schema, 45'001,
                                 {Must(arrow::MakeArrayOfNull(arrow::int32(), 45'001))}));
  Write(RowsOf(schema, "[[7]]"));
  ExpectTheSameFiles();
}

TEST_P(FlatEncoderTest, ANullInARequiredColumnIsRefused) {
  for (const auto& type : {arrow::int32(), arrow::int8()}) {
    Open(arrow::schema({arrow::field("n", type, false)}));
    const RowsPtr rows = RowsOf(arrow::schema({arrow::field("n", type)}), "[[1], [null]]");
    const Status written = flat_.encoder->Write(*rows, {});
    EXPECT_THAT((written.ok() ? flat_.encoder->EndRowGroup() : written).message(),
                testing::HasSubstr("n has a null"));
  }
}

TEST_P(FlatEncoderTest, TextBoundsAreThoseOfComparingTheTexts) {
  for (int round = 0; round < 3'000; ++round) {
    std::string all;
    std::vector<size_t> starts{0};
    for (int i = 0; i < 6; ++i) starts.push_back((all += RandomText()).size());
    std::vector<std::string_view> texts;
    for (size_t i = 0; i + 1 < starts.size(); ++i)
      texts.push_back(std::string_view(all).substr(starts[i], starts[i + 1] - starts[i]));
    TextBounds bounds(texts[0], all.data() + all.size());
    for (const std::string_view text : texts) bounds.Add(text);
    ASSERT_EQ(bounds.min(), std::ranges::min(texts));
    ASSERT_EQ(bounds.max(), std::ranges::max(texts));
  }
}

INSTANTIATE_TEST_SUITE_P(WithDictionary, FlatEncoderTest, testing::Bool());

}  // namespace
}  // namespace tarn
