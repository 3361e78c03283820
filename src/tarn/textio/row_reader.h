#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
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
  RowReader(std::vector<Field> columns, InputOptions options, RowHooks hooks);
  RowReader(const RowReader&) = delete;

  void Feed(std::string_view bytes);
  void EndInput() { at_end_ = true; }
  /// The bytes that were fed, and are part of no row yet.
  int64_t unread_bytes() const { return std::ssize(Rest()); }
  /// Frees its buffers, and hands those bytes over. They must be fed again before anything else.
  std::string TakeUnread();

  /// The next row, valid until the next call, or null if the bytes so far hold no more. An error is
  /// kInvalid, and names the line and the column.
  Result<const std::vector<Datum>*> Next();

  /// For the hook `on_unknown`. The row that is being read is then read as these columns.
  void SetColumns(std::vector<Field> columns);
  /// Leaves out the members of a row that are no columns, or refuses them. True if the columns have
  /// changed instead, so that the row must be read again.
  Result<bool> TakeUnknown(const std::vector<std::string>& names);
  /// Makes a new reader of the same columns go on from where `other` is.
  void ContinueFrom(const RowReader& other);
  /// Of the row that is being read.
  LazyRowText Source() const;
  Spelling& spelling() { return spelling_; }
  const Spelling& spelling() const { return spelling_; }

  /// The rows skipped, returned or kept as dead letters so far.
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
  Status ParseRow();
  Status ParseCsv();
  Status ParseJson();
  Status Refuse(const Status& why);

  DataType row_type_;
  const InputOptions options_;
  const RowHooks hooks_;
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
  std::string_view record_;  ///< That is being read.
  Datum row_;
  RowMembers members_;
  std::set<std::string> left_out_;  ///< The first few members of JSON that were no columns.
};

}  // namespace tarn
