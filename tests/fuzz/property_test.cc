// What must hold for any columns and rows. A failure names its seed.

#include <arrow/record_batch.h>

#include "samples.h"
#include "tarn/model/table_json.h"
#include "tarn/paimon/binary_row.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/key.h"
#include "tarn/record/log_format.h"
#include "tarn/sql/statement.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/value_text.h"

namespace tarn::fuzz {
namespace {

template <typename Check>
void ForAnyTable(int depth, const Check& check) {
  for (uint64_t seed = 0; seed < 200 && !testing::Test::HasFailure(); ++seed) {
    SeededRandom random(seed);
    TableDescriptor table{.schema = {RandomColumns(random, depth)}, .bucket_count = 1};
    table.schema.AssignFieldIds();
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, sql::CreateTableText({"d", "t"}, table)));
    EXPECT_NO_THROW(check(random, table));
  }
}

TEST(PropertyTest, AnySliceOfRowsSurvivesEachLogFormat) {
  ForAnyTable(3, [](SeededRandom& random, TableDescriptor& table) {
    const size_t count = 1 + random.Below(20);
    const auto from = static_cast<int64_t>(random.Below(2) * random.Below(count));
    const RowsPtr all = RandomBatch(random, table.schema.columns, count);
    const RowsPtr rows = all->Slice(from, 1 + static_cast<int64_t>(random.Below(count - from)));
    table.properties["table.log.arrow.compression.type"] = random.Below(2) == 0 ? "none" : "zstd";
    for (const char* name : {"arrow", "compacted", "indexed"}) {
      table.properties["table.log.format"] = name;
      const SharedBytes batch =
          Must(AcceptBatch(Must(Must(BatchEncoder::For({.descriptor = table})).Encode(*rows))));
      const auto format = LogRowFormatOf(table);
      if (!format) Must(ArrowLayout(*rows->schema()).Check(BatchView(batch), rows->num_columns()));
      EXPECT_TRUE(Must(BatchDecoder(format, table.schema.columns).Decode(BatchView(batch)))
                      .rows->Equals(*rows))
          << name;
    }
  });
}

TEST(PropertyTest, KeysAndPaimonRowsReadBack) {
  ForAnyTable(0, [](SeededRandom& random, TableDescriptor& table) {
    std::vector<Field>& columns = table.schema.columns;
    Values row = RandomRow(random, columns);
    EXPECT_TRUE(Must(paimon::DecodeRow(columns, paimon::EncodeRow(columns, row))) == row);
    for (Field& column : columns) column.type.nullable = false;
    row = RandomRow(random, columns);
    const KeyEncoder encoder =
        Must(KeyEncoder::For(KeyEncoding::kCompacted, columns, NamesOf(columns)));
    std::string key;
    Must(encoder.Encode(row, key));
    Values decoded(row.size());
    Must(encoder.Decode(key, decoded));
    EXPECT_TRUE(decoded == row);
  });
}

TEST(PropertyTest, ATableSurvivesItsDdlAndItsJson) {
  ForAnyTable(3, [](SeededRandom&, const TableDescriptor& table) {
    const std::string ddl = sql::CreateTableText({"d", "t"}, table);
    const TableDescriptor parsed = TableOf(ddl.substr(ddl.find('(')));
    EXPECT_EQ(TableToJson(parsed), TableToJson(table));
    EXPECT_EQ(sql::CreateTableText({"d", "t"}, Must(TableFromJson(TableToJson(table)))), ddl);
  });
}

TEST(PropertyTest, RowsPrintedAsJsonReadBack) {
  ForAnyTable(2, [](SeededRandom& random, const TableDescriptor& table) {
    const RowsPtr rows = RandomBatch(random, table.schema.columns, 3);
    std::string text;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      for (int i = 0; i < rows->num_columns(); ++i) {
        text += fmt::format("{}\"{}\":", i == 0 ? '{' : ',', rows->column_name(i));
        AppendJson(text, *rows->column(i), row);
      }
      text += "}\n";
    }
    std::vector<Values> read;
    ChangeReader reader(table, {}, {[&](const Values& row, bool, const auto&) {
                          read.emplace_back(row.begin(), row.begin() + rows->num_columns());
                          return Status::OK();
                        }});
    Must(reader.Feed(text));
    Must(reader.Feed(""));
    EXPECT_TRUE(BatchOf(table.schema.columns, read)->Equals(*rows)) << text;
  });
}

}  // namespace
}  // namespace tarn::fuzz
