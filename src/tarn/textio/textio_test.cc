#include <arrow/record_batch.h>

#include "tarn/base/testing.h"
#include "tarn/textio/row_printer.h"
#include "tarn/textio/row_reader.h"
#include "tarn/textio/value_parser.h"
#include "tarn/textio/value_text.h"

namespace tarn {
namespace {

/// The value as it is printed again.
Result<std::string> Reprinted(std::string_view text, const DataType& type) {
  std::vector<Datum> row(1);
  ARROW_RETURN_NOT_OK(ParseScalar(text, type, row[0]));
  const auto builder = Must(BatchBuilder::Make(ToArrowSchema({{"v", type}})));
  Must(builder->Append(row));
  return ValueText(*Must(builder->Finish())->column(0), 0);
}

struct ValueCase {
  DataType type;
  std::map<std::string, std::string> good;
  std::vector<std::string> bad;
};

TEST(ValueTest, WhatIsTakenIsExactAndTheRestIsRefused) {
  const std::vector<ValueCase> cases{
      {{TypeKind::kBoolean}, {{"TRUE", "true"}, {"0", "false"}, {"Yes", "true"}}, {"2", "maybe"}},
      {{TypeKind::kTinyInt},
       {{" +127 ", "127"}, {"-5.0", "-5"}},
       {"128", "1.5", "1.000", "1,000", "+-1", "0x1", ""}},
      {{TypeKind::kFloat},
       {{"0.1", "0.1"}, {"-inf", "-Infinity"}, {"nan", "NaN"}, {"3", "3.0"}},
       {"1e39", "1,5"}},
      {{TypeKind::kDecimal, true, 5, 2},
       {{"-.5", "-0.50"},
        {"999.990", "999.99"},
        {"1.2E+2", "120.00"},
        {"0e9", "0.00"},
        {"001e-2", "0.01"}},
       {"1000", "0.001", ".", "1.2.3", "1e", "e5", "--1", "1e99999"}},
      {{TypeKind::kChar, true, 2}, {{"é ", "é "}}, {"abc", "\xc3"}},
      {{TypeKind::kBinary, true, 2}, {{"/wA=", "/wA="}}, {"/w==", "/wA", "ab!d"}},
      {{TypeKind::kDate},
       {{"0001-01-01", "0001-01-01"}, {"2024-02-29", "2024-02-29"}},
       {"2023-02-29", "01/02/2024", "2024-1-2", "2024-01-02T00:00"}},
      {{TypeKind::kTime, true, 2},
       {{"23:59", "23:59:00.000"}, {"00:00:01,500", "00:00:01.500"}},
       {"24:00", "00:00:60", "1:00", "00:00:00.001", "00:00:00."}},
      {{TypeKind::kTimestampLtz, true, 3},
       {{"1970-01-01", "1970-01-01T00:00:00.000Z"},
        {"1969-12-31 23:59:59.9 UTC", "1969-12-31T23:59:59.900Z"},
        {"2026-05-01T00:30:00+02:00", "2026-04-30T22:30:00.000Z"},
        {"2026-05-01t00:30-0130", "2026-05-01T02:00:00.000Z"}},
       {"1777593600", "2026-05-01T00:00:00.0001Z", "2026-05-01T00:00:00 CET",
        "2026-05-01T00:00+2"}},
      {{TypeKind::kTimestamp, true, 9},
       {{"1677-09-22T00:00:00.000000001", "1677-09-22T00:00:00.000000001"}},
       {"2263-01-01"}},
  };
  for (const auto& [type, good, bad] : cases) {
    for (const auto& [text, printed] : good) EXPECT_EQ(Must(Reprinted(text, type)), printed);
    for (const std::string& text : bad)
      EXPECT_TRUE(Fails(Reprinted(text, type), Code::kInvalid, "")) << text;
  }
}

/// Feeds the input `step` bytes at a time, and prints its rows as JSON lines.
Result<std::string> ReadRows(std::string_view input, size_t step) {
  const DataType number{TypeKind::kInt};
  const std::vector<Field> columns{
      {"s"}, {"n", number}, {"m", DataType::Map(number, DataType::Array(number))}};
  RowReader reader(columns, {}, {});
  const auto builder = Must(BatchBuilder::Make(ToArrowSchema(columns)));
  for (size_t at = 0; at < input.size() + step; at += step) {
    at < input.size() ? reader.Feed(input.substr(at, step)) : reader.EndInput();
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const auto* row, reader.Next());
      if (row == nullptr) break;
      Must(builder->Append(*row));
    }
  }
  return RowPrinter(OutputFormat::kJson, NamesOf(columns)).Print(*Must(builder->Finish()));
}

TEST(RowReaderTest, EveryFormOfAFileGivesTheSameRowsHoweverItArrives) {
  const std::string expected = R"({"s":"a,\"b\"\nc","n":1,"m":{"1":[2,null]}})"
                               "\n"
                               R"({"s":"","n":null,"m":null})"
                               "\n"
                               R"({"s":null,"n":3,"m":null})"
                               "\n";
  const std::string spreadsheet_csv =
      "\xef\xbb\xbf\r\nM; N ;\"s\"\r\n{\"1\":[2,null]};1; \"a,\"\"b\"\"\nc\"\r\n;;\r\n\r\n; "
      ";\"\"\r\n;3;";
  const std::string reordered_json =
      "\xef\xbb\xbf"
      R"({"m": {"1": ["2", null]}, "N": 1.0, "s": "a,\u0022b\"\nc"})"
      "\r\n \r\n{\"s\":\"\"}\r{\"n\":3}";
  const std::string indented_array =
      "[\r\n  {\r\n \"s\": \"a,\\\"b\\\"\\nc\", \"n\": 1,\n\"m\": {\"1\": [2, "
      "null]}},{\"s\":\"\"} ,\n{\"n\":3}\n]\n";
  for (const std::string& input : std::vector<std::string>{
           "s,n,m\n\"a,\"\"b\"\"\nc\",1,\"{\"\"1\"\":[2,null]}\"\n\"\",,\n,3,\n", spreadsheet_csv,
           "s\tn\tm\r\"a,\"\"b\"\"\nc\"\t1\t{\"1\":[2,null]}\r\"\"\t\t\r\t3\t\r",
           "n, s, m,\n1, \"a,\"\"b\"\"\nc\", \"{\"\"1\"\":[2,null]}\",\n, \"\", ,\n3, , ,\n",
           expected, reordered_json, "Report\n\"May; final\",,\n" + spreadsheet_csv.substr(3),
           indented_array}) {
    for (const size_t step : {1, 2, 7, 1000})
      EXPECT_EQ(Must(ReadRows(input, step)), expected) << input;
  }
}

TEST(RowReaderTest, AStringColumnKeepsOtherJsonAsText) {
  EXPECT_EQ(Must(ReadRows("{\"s\": {\"a\": [1]} }\n{\"s\": 1.50}", 100)),
            "{\"s\":\"{\\\"a\\\": "
            "[1]}\",\"n\":null,\"m\":null}\n{\"s\":\"1.50\",\"n\":null,\"m\":null}\n");
}

TEST(RowReaderTest, AnErrorNamesItsLineHoweverTheInputArrives) {
  for (const auto& [input, words] : std::map<std::string, std::string>{
           {"s,n\r\n\"a\r\nb\",1\r\n\r\nc,x", "line 5: column 'n': 'x' is not a valid INT"},
           {"s,n\na,1\n\"b,2\nc,3\n", "line 3: the quote that opens value 1 is never closed"},
           {"[{\"n\":1},\n{\n\"n\":2},\n7]", "line 4: '7' is not a JSON object"},
           {"[{\"n\":1},", "the JSON array is never closed"},
           {"// Export\n{\"n\":1}", "line 2 is JSON, but the lines above it are not"},
           {"{\"x\":1}", "--ignore-unknown leaves it out"},
           {"s,S\n", "column 'S' is named twice"},
           {"{\"n\":1}\n{\"n\":1,\"n\":2}", "line 2: column 'n' is given twice"},
           {"{\"n\":1} {\"n\":2}", "there is more after"},
           {"{\"n\":1}\n7", "line 2: '7' is not a JSON object"},
           {"{\"s\":nul}", "not valid JSON"},
           {"{\"s\":tru}", "not valid JSON"},
           {"{\"s\":{\"a\":oops}}", "not valid JSON"},
           {"{\"m\":[]}", "column 'm': expected a JSON object"},
           {"{\"m\":{\"1\":[],\"01\":[]}}", "a key of the map is given twice"}}) {
    for (const size_t step : {1, 1000})
      EXPECT_TRUE(Fails(ReadRows(input, step), Code::kInvalid, words)) << input;
  }
}

}  // namespace
}  // namespace tarn
