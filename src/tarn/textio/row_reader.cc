#include "tarn/textio/row_reader.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

constexpr size_t kMaxRecordBytes = 16 << 20;

/// How the inputs that people try, and that are not UTF-8 text, start.
constexpr std::pair<std::string_view, std::string_view> kOtherInputs[] = {
    {"\xff\xfe", "UTF-16; convert it with iconv -f UTF-16 -t UTF-8"},
    {"\xfe\xff", "UTF-16; convert it with iconv -f UTF-16 -t UTF-8"},
    {"\x1f\x8b", "compressed; pipe it through gunzip"},
    {"PK\x03\x04", "a zip file or a spreadsheet; save it as CSV"},
    {"PAR1\x15", "Parquet; convert it to CSV or JSON lines"},
};

}  // namespace

RowReader::RowReader(std::vector<Field> columns, std::optional<InputFormat> format, int64_t skip)
    : row_type_{.kind = TypeKind::kRow, .children = std::move(columns)},
      format_(format),
      skip_(skip),
      row_(std::vector<Datum>(row_type_.children.size())) {}

void RowReader::Feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(position_, 0));
  buffer_ += bytes;
}

Result<bool> RowReader::Begin() {
  // A first line tells, and a line cannot be read before it has ended anyway.
  const size_t first = buffer_.find_first_not_of(" \t\r\n");
  if (!at_end_ && buffer_.size() <= kMaxRecordBytes &&
      buffer_.find_first_of("\r\n", first) == std::string::npos)
    return false;
  for (const auto& [start, what] : kOtherInputs) {
    if (buffer_.starts_with(start)) return Error(Code::kInvalid, "the input is {}", what);
  }
  if (buffer_.starts_with("\xef\xbb\xbf")) position_ = 3;
  const std::string_view text = Trim(Rest());
  if (text.starts_with('[') && format_ != InputFormat::kCsv) {
    return Error(Code::kInvalid,
                 "the input is a JSON array, not one object a line; pipe it through jq -c '.[]'");
  }
  if (!format_) format_ = text.starts_with('{') ? InputFormat::kJson : InputFormat::kCsv;
  return true;
}

void RowReader::SkipLineEnds() {
  for (; position_ < buffer_.size(); ++position_) {
    const char c = buffer_[position_];
    if (!IsLineEnd(c)) return;
    if (c == '\r' || !after_return_) ++line_;
    after_return_ = c == '\r';
  }
}

std::optional<std::string_view> RowReader::NextRecord() {
  const std::string_view rest = Rest();
  std::optional<size_t> size;
  if (rest.empty()) return std::nullopt;
  if (format_ == InputFormat::kCsv) {
    if (header_.empty()) delimiter_ = GuessDelimiter();
    size = csv_.Read(rest, delimiter_, at_end_);
  } else if (const size_t end = std::ranges::find_if(rest, IsLineEnd) - rest.begin();
             end < rest.size() || at_end_) {
    size = end;
  }
  if (!size) return std::nullopt;
  position_ += *size;
  after_return_ = false;
  return rest.substr(0, *size);
}

char RowReader::GuessDelimiter() {
  char best = ',';
  int64_t most_matches = 0;
  for (const char candidate : {',', ';', '\t', '|'}) {
    csv_.Read(Rest(), candidate, true);
    const int64_t matches = std::ranges::count_if(csv_.cells, [&](const CsvRecord::Cell& cell) {
      return MatchField(row_type_.children, Trim(cell.text)).ok();
    });
    if (matches > most_matches) std::tie(best, most_matches) = std::pair(candidate, matches);
  }
  return best;
}

Result<const std::vector<Datum>*> RowReader::Next() {
  if (!begun_) {
    ARROW_ASSIGN_OR_RAISE(begun_, Begin());
  }
  while (begun_) {
    SkipLineEnds();
    const auto record = NextRecord();
    if (!record && Rest().size() > kMaxRecordBytes) {
      return Error(Code::kInvalid, "line {}: the row is longer than {} MiB; is a quote left open?",
                   line_, kMaxRecordBytes >> 20);
    }
    if (!record) break;
    bool is_row = false;
    Status status = ReadRecord(*record, is_row);
    if (status.ok() && is_row && rows_ >= skip_ && hooks_.check)
      status = hooks_.check(std::get<std::vector<Datum>>(row_));
    if (!status.ok()) {
      return WithContext(status, fmt::format("line {}", line_));
    }
    line_ += std::ranges::count(*record, '\n');
    if (is_row && ++rows_ > skip_) return &std::get<std::vector<Datum>>(row_);
  }
  return nullptr;
}

Status RowReader::ReadRecord(std::string_view record, bool& is_row) {
  if (format_ != InputFormat::kCsv) {
    is_row = !Trim(record).empty();
    if (!is_row || rows_ < skip_) return Status::OK();
    return format_ == InputFormat::kJson ? json_.Parse(record, row_type_, row_)
                                         : hooks_.parse(record);
  }
  // Spreadsheets save their blank rows as delimiters alone.
  if (std::ranges::all_of(
          csv_.cells, [](const auto& cell) { return !cell.quoted && Trim(cell.text).empty(); })) {
    ++empty_rows_;
    return Status::OK();
  }
  if (header_.empty()) return WithContext(ReadHeader(), "in the header");
  is_row = true;
  return rows_ >= skip_ ? ReadCells() : Status::OK();
}

Status RowReader::ReadHeader() {
  ARROW_RETURN_NOT_OK(csv_.error);
  const std::vector<Field>& columns = row_type_.children;
  std::vector<int> header;
  const std::vector<Field> own(columns.begin(),
                               columns.end() - static_cast<int>(hooks_.extra_columns));
  // Some writers end each line with a delimiter, and some follow each delimiter with a space.
  ends_with_delimiter_ = csv_.cells.back().IsNull();
  if (ends_with_delimiter_) csv_.cells.pop_back();
  spaced_ = csv_.cells.size() > 1 &&
            std::all_of(csv_.cells.begin() + 1, csv_.cells.end(), [&](const auto& cell) {
              return cell.text.starts_with(' ') && !MatchField(columns, cell.text).ok();
            });
  for (const CsvRecord::Cell& cell : csv_.cells) {
    auto column = MatchField(columns, cell.text);
    if (!column.ok()) column = MatchField(columns, Trim(cell.text));
    if (!column.ok()) {
      return Error(Code::kInvalid, "{}; the first line names columns out of: {}",
                   column.status().message(), Join(NamesOf(own)));
    }
    if (std::ranges::count(header, *column) > 0)
      return Error(Code::kInvalid, "column {} is named twice", Excerpt(cell.text));
    header.push_back(*column);
  }
  for (int i = 0; i < std::ssize(own); ++i) {
    if (std::ranges::count(header, i) > 0) continue;
    if (!columns[i].type.nullable)
      return Error(Code::kInvalid, "the required column '{}' is missing", columns[i].name);
    absent_.push_back(columns[i].name);
  }
  header_ = std::move(header);
  return Status::OK();
}

Status RowReader::ReadCells() {
  ARROW_RETURN_NOT_OK(csv_.error);
  if (ends_with_delimiter_ && csv_.cells.size() > header_.size() && csv_.cells.back().IsNull())
    csv_.cells.pop_back();
  if (csv_.cells.size() != header_.size()) {
    return Error(Code::kInvalid, "the row has {} values, but the header has {}", csv_.cells.size(),
                 header_.size());
  }
  for (size_t i = 0; i < header_.size(); ++i) {
    CsvRecord::Cell& cell = csv_.cells[i];
    if (spaced_ && i > 0 && !cell.quoted && cell.text.starts_with(' ')) cell.text.erase(0, 1);
    const Field& column = row_type_.children[header_[i]];
    Datum& value = std::get<std::vector<Datum>>(row_)[header_[i]];
    const TypeKind kind = column.type.kind;
    const bool can_be_empty =
        kind == TypeKind::kString || kind == TypeKind::kChar || kind == TypeKind::kBytes;
    const bool is_null = can_be_empty ? cell.IsNull() : Trim(cell.text).empty();
    const Status status = is_null                  ? SetNull(column.type, value)
                          : column.type.IsNested() ? json_.Parse(cell.text, column.type, value)
                                                   : ParseScalar(cell.text, column.type, value);
    if (!status.ok()) return WithContext(status, "column " + Excerpt(column.name));
  }
  return Status::OK();
}

std::vector<std::string> RowReader::Notes(bool with_absent_columns) const {
  std::vector<std::string> notes;
  if (with_absent_columns && !absent_.empty())
    notes.push_back(
        fmt::format("the header lacks these columns, which are NULL: {}", Join(absent_)));
  if (empty_rows_ > 0)
    notes.push_back(fmt::format("rows with no value at all were left out: {}", empty_rows_));
  return notes;
}

}  // namespace tarn
