#include "tarn/textio/row_printer.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include "tarn/base/text.h"
#include "tarn/textio/csv_record.h"
#include "tarn/textio/value_text.h"

namespace tarn {
namespace {

std::string CsvCell(std::string text, bool disarm) {
  if (disarm) {
    if (text.find_first_of("\t\r") == 0 || Trim(text).find_first_of("=+-@") == 0)
      text.insert(0, "'");
    // In quotes, since a spreadsheet may take a semicolon or a tab to start another cell.
    return Quote(text, '"');
  }
  const bool plain =
      !text.empty() && text == Trim(text) && text.find_first_of(",\"\r\n") == std::string::npos;
  return plain ? std::move(text) : Quote(text, '"');
}

/// Control characters would break the line, or command the terminal.
std::string TableCell(std::string_view text) {
  std::string cell;
  for (const char c : text) {
    if (const auto byte = static_cast<uint8_t>(c); byte < 0x20 || byte == 0x7f) {
      cell += c == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    } else {
      cell.push_back(c);
    }
  }
  return cell;
}

}  // namespace

RowPrinter::RowPrinter(OutputFormat format, std::vector<std::string> names)
    : safe_(format == OutputFormat::kSafeCsv),
      format_(safe_ ? OutputFormat::kCsv : format),
      names_(std::move(names)) {
  for (const std::string& name : names_) widths_.push_back(Utf8Length(name));
}

std::string RowPrinter::Print(const arrow::RecordBatch& rows) {
  constexpr size_t kMaxHeldRows = 1000;
  std::string out = format_ == OutputFormat::kCsv ? Flush() : "";
  const arrow::ArrayVector& columns = rows.columns();
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (format_ == OutputFormat::kTable) held_.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) {
      const arrow::Array& column = *columns[i];
      if (format_ == OutputFormat::kJson) {
        out.push_back(i == 0 ? '{' : ',');
        AppendJsonString(out, names_[i]);
        out.push_back(':');
        AppendJson(out, column, row);
      } else if (format_ == OutputFormat::kCsv) {
        if (i > 0) out.push_back(',');
        if (column.IsValid(row))
          out += CsvCell(ValueText(column, row), safe_ && !arrow::is_numeric(column.type_id()) &&
                                                     !arrow::is_decimal(column.type_id()));
      } else {
        held_.back().push_back(column.IsValid(row) ? TableCell(ValueText(column, row)) : "NULL");
        widths_[i] = std::max(widths_[i], Utf8Length(held_.back().back()));
      }
    }
    if (format_ != OutputFormat::kTable) out += format_ == OutputFormat::kJson ? "}\n" : "\n";
    if (held_.size() == kMaxHeldRows) out += Flush();
  }
  return out;
}

std::string RowPrinter::Flush() {
  std::string out;
  if (format_ != OutputFormat::kJson && !std::exchange(header_printed_, true)) {
    Cells header, rule;
    for (size_t i = 0; i < names_.size(); ++i) {
      header.push_back(format_ == OutputFormat::kCsv ? CsvCell(names_[i], safe_)
                                                     : TableCell(names_[i]));
      rule.emplace_back(widths_[i], '-');
    }
    out = format_ == OutputFormat::kCsv ? Join(header, ",") + '\n'
                                        : TableLine(header) + TableLine(rule);
    if (safe_) out.insert(0, kByteOrderMark);
  }
  for (const Cells& cells : std::exchange(held_, {})) out += TableLine(cells);
  return out;
}

std::string RowPrinter::TableLine(const Cells& cells) const {
  std::string line;
  for (size_t i = 0; i < cells.size(); ++i) {
    line.append(cells[i]).append(widths_[i] + 2 - std::min(Utf8Length(cells[i]), widths_[i]), ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace tarn
