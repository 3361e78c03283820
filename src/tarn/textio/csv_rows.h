#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/textio/column_map.h"
#include "tarn/textio/csv_record.h"
#include "tarn/textio/json_parser.h"
#include "tarn/textio/row_hooks.h"
#include "tarn/textio/spelling.h"

namespace tarn {

/// Finds the header among CSV records, and turns those after it into rows.
class CsvRows {
 public:
  /// All four must outlive it.
  CsvRows(const std::vector<Field>& columns, const RowHooks& hooks, const InputOptions& options,
          Spelling& spelling);

  /// Reads the record that `bytes` start with; see CsvRecord::Read.
  std::optional<size_t> Read(std::string_view bytes, bool at_end);
  /// Whether that record is a row, and not a title, the header or blank. `ahead` is the text after
  /// it, as far as it has arrived. An error is about the whole input.
  Result<bool> IsRow(std::string_view record, int64_t line, std::string_view ahead);
  Status Parse(std::string_view record, std::vector<Datum>& row);
  /// Matches the header with the columns again, after they have changed.
  Status Remap();
  bool has_unknown_columns() const { return !map_.unknown.empty(); }
  const std::vector<bool>& given() const { return map_.given; }
  /// Fails if there was text, but no header.
  Status CheckEnd() const { return has_header() ? Status::OK() : header_error_; }

  /// Under a single column, an empty line may have been meant as a row.
  void SawEmptyLines(int64_t count) { empty_rows_ += named_cells_ == 1 ? count : 0; }

  /// Forgets the last record.
  void FreeBuffers() {
    csv_.cells.clear();
    json_.FreeBuffers();
  }

  bool has_header() const { return !map_.targets.empty(); }
  const std::string& header() const { return header_; }
  std::vector<std::string> Notes() const;

 private:
  int64_t CountKnownNames() const;
  bool DoubtsQuotes() const;
  /// Whether the record would be several rows if its quotes were text.
  bool MayBeSeveralRows() const;
  bool HasOnlyNames() const;
  bool FitsTextColumns() const;
  /// Whether the record has text that a database would have written for a tab or a line end.
  bool MayHaveEscapes(std::string_view record);
  /// Tells the hooks if the record, as a header, names a column that the table lacks.
  Status ReportUnknownNames() const;
  std::vector<std::string> CellTexts() const;
  Status TakeHeader();
  void LookAhead(std::string_view ahead);
  bool IsNull(const CsvRecord::Cell& cell, const Field& column);

  const std::vector<Field>& columns_;
  const RowHooks& hooks_;
  const InputOptions& options_;
  Spelling& spelling_;
  CsvRecord csv_;
  JsonParser json_;

  char delimiter_ = ',';
  bool spaced_ = false;
  std::string header_;
  std::vector<std::string> names_;  ///< In the header.
  ColumnMap map_;
  size_t named_cells_ = 0;  ///< Up to the last that has a name.
  std::vector<bool> is_unnamed_;
  std::set<std::string> folded_names_;
  bool is_new_header_ = false;
  Status header_error_;  ///< Of the record that was most like a header.
  int64_t most_known_names_ = -1;

  int64_t titles_ = 0, empty_rows_ = 0, repeated_headers_ = 0;
  bool took_doubtful_quotes_ = false;
  bool has_plain_backslash_ = false;  ///< One that no writer of escapes would have left.
  std::string null_word_, kept_null_word_;
};

}  // namespace tarn
