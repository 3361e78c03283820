#pragma once

#include <memory>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

namespace tarn {

enum class OutputFormat { kTable, kCsv, kJson, kSafeCsv };

/// Turns rows into text. CSV and JSON lines come out as RowReader reads them. kSafeCsv is for
/// spreadsheets: it has a byte-order mark, and an apostrophe before text that they would run.
class RowPrinter {
 public:
  RowPrinter(OutputFormat format, std::vector<std::string> names);

  /// A table holds rows back, up to a limit, to line their columns up.
  std::string Print(const arrow::RecordBatch& rows);
  /// What was held back, and the header if it has not come out yet. More rows may follow.
  std::string Flush();

 private:
  using Cells = std::vector<std::string>;

  std::string TableLine(const Cells& cells) const;

  const bool safe_;
  const OutputFormat format_;
  const std::vector<std::string> names_;
  bool header_printed_ = false;
  std::vector<Cells> held_;
  std::vector<size_t> widths_;
};

}  // namespace tarn
