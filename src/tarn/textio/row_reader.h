#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "tarn/textio/csv_record.h"
#include "tarn/textio/json_parser.h"

namespace tarn {

enum class InputFormat { kCsv, kJson, kDebeziumJson };

/// Turns CSV with a header, or JSON lines, into a table's rows as the bytes arrive.
class RowReader {
 public:
  /// For a caller that knows more about the rows than their types.
  struct Hooks {
    /// How many of the last columns the input may have, but is never told that it lacks.
    size_t extra_columns = 0;
    /// Reads a line of kDebeziumJson. The reader's own row is then not filled in.
    std::function<Status(std::string_view line)> parse;
    /// Runs on each row of another format. An error is the row's.
    std::function<Status(const std::vector<Datum>& row)> check;
  };
  /// Without a format, input that starts with '{' or '[' is JSON. The first `skip` rows are passed
  /// over, unchecked.
  RowReader(std::vector<Field> columns, std::optional<InputFormat> format, int64_t skip);
  void SetHooks(Hooks hooks) { hooks_ = std::move(hooks); }

  void Feed(std::string_view bytes);
  void EndInput() { at_end_ = true; }

  /// The next row, valid until the next call, or null if the bytes so far hold no more. An error is
  /// kInvalid, and names the line and the column.
  Result<const std::vector<Datum>*> Next();

  /// The rows passed over or returned so far.
  int64_t rows() const { return rows_; }
  /// Whether an error would be about a row, which can be skipped, and not about the whole input.
  bool in_rows() const { return begun_ && (format_ != InputFormat::kCsv || !header_.empty()); }
  /// What a user should know about how the input was read.
  std::vector<std::string> Notes(bool with_absent_columns = true) const;

 private:
  std::string_view Rest() const { return std::string_view(buffer_).substr(position_); }
  /// Deals with a byte-order mark, and settles the format. False until enough has arrived.
  Result<bool> Begin();
  void SkipLineEnds();
  /// The next record, which for CSV is also in `csv_`.
  std::optional<std::string_view> NextRecord();
  char GuessDelimiter();
  Status ReadHeader();
  Status ReadCells();
  Status ReadRecord(std::string_view record, bool& is_row);

  const DataType row_type_;
  std::optional<InputFormat> format_;
  const int64_t skip_;
  Hooks hooks_;

  std::string buffer_;
  size_t position_ = 0;
  bool at_end_ = false;
  bool begun_ = false;
  bool after_return_ = false;
  int64_t line_ = 1;
  int64_t rows_ = 0;
  int64_t empty_rows_ = 0;

  char delimiter_ = ',';
  bool spaced_ = false;
  bool ends_with_delimiter_ = false;
  std::vector<int> header_;  ///< The column of each cell.
  std::vector<std::string> absent_;
  CsvRecord csv_;
  JsonParser json_;
  Datum row_;
};

}  // namespace tarn
