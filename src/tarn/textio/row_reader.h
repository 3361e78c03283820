#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/textio/csv_rows.h"
#include "tarn/textio/json_frames.h"

namespace tarn {

/// Whether text that has no stated format is JSON, and not CSV.
bool LooksLikeJson(std::string_view start);

/// Turns UTF-8 text, CSV with a header or JSON, into a table's rows as the bytes arrive.
class RowReader {
 public:
  /// For a caller that knows more about the rows than their types.
  struct Hooks {
    /// How many of the last columns the input may have, but is never told that it lacks.
    size_t extra_columns = 0;
    /// Reads a row of kDebeziumJson. The reader's own row is then not filled in.
    std::function<Status(std::string_view line)> parse;
    /// Runs on each row of another format. An error is the row's.
    std::function<Status(const std::vector<Datum>& row)> check;
  };

  RowReader(std::vector<Field> columns, InputOptions options, Hooks hooks);
  RowReader(const RowReader&) = delete;

  void Feed(std::string_view bytes);
  void EndInput() { at_end_ = true; }

  /// The next row, valid until the next call, or null if the bytes so far hold no more. An error is
  /// kInvalid, and names the line and the column.
  Result<const std::vector<Datum>*> Next();

  /// The rows passed over, set aside or returned so far.
  int64_t rows() const { return rows_; }
  /// Whether the error was about one row, which can be skipped, and not about the whole input.
  bool failed_at_row() const { return failed_at_row_; }
  /// What a user should know about how the input was read.
  std::vector<std::string> Notes() const;

 private:
  std::string_view Rest() const { return std::string_view(buffer_).substr(position_); }
  /// Settles the format. False until enough has arrived.
  bool Begin();
  void SkipBetweenRows();
  Status ParseRow(std::string_view record);
  Status Refuse(std::string_view record, const Status& why);

  const DataType row_type_;
  const InputOptions options_;
  const Hooks hooks_;
  Spelling spelling_;
  std::optional<CsvRows> csv_;
  std::optional<JsonFrames> frames_;
  JsonParser json_;

  std::string buffer_;
  size_t position_ = 0;
  bool at_end_ = false;
  bool after_return_ = false;
  bool failed_at_row_ = false;
  int64_t line_ = 1;
  int64_t last_record_line_ = 0;  ///< Where it ended.
  int64_t rows_ = 0;
  Datum row_;
};

}  // namespace tarn
