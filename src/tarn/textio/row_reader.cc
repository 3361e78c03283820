#include "tarn/textio/row_reader.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr size_t kMaxRecordBytes = 16 << 20;

}  // namespace

bool LooksLikeJson(std::string_view start) {
  start = Trim(start);
  if (!start.starts_with('[')) return start.starts_with('{');
  // A title may be in brackets too.
  start = Trim(start.substr(1));
  return start.empty() || !IsLetter(start[0]);
}

RowReader::RowReader(std::vector<Field> columns, InputOptions options, Hooks hooks)
    : row_type_{.kind = TypeKind::kRow, .children = std::move(columns)},
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      spelling_(options_),
      json_(&spelling_),
      row_(std::vector<Datum>(row_type_.children.size())) {}

void RowReader::Feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(position_, 0));
  buffer_ += bytes;
}

bool RowReader::Begin() {
  // A first line tells, and a line cannot be read before it has ended anyway.
  const size_t first = buffer_.find_first_not_of(" \t\r\n");
  if (!at_end_ && buffer_.size() <= kMaxRecordBytes &&
      buffer_.find_first_of("\r\n", first) == std::string::npos)
    return false;
  if (buffer_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  if (options_.format ? options_.format == InputFormat::kCsv : !LooksLikeJson(Rest())) {
    csv_.emplace(row_type_.children, hooks_.extra_columns, options_, spelling_);
  } else {
    frames_.emplace(Rest());
  }
  return true;
}

void RowReader::SkipBetweenRows() {
  for (; position_ < buffer_.size(); ++position_) {
    if (const size_t skipped = frames_ ? frames_->SkipPunctuation(Rest()) : 0; skipped > 0) {
      position_ += skipped - 1;
      after_return_ = false;
      continue;
    }
    const char c = buffer_[position_];
    if (!IsLineEnd(c)) return;
    if (c == '\r' || !after_return_) ++line_;
    after_return_ = c == '\r';
  }
}

Result<const std::vector<Datum>*> RowReader::Next() {
  if (!csv_ && !frames_ && !Begin()) return nullptr;
  while (true) {
    SkipBetweenRows();
    const std::string_view rest = Rest();
    // Old Windows programs end a file with Ctrl-Z.
    if (rest.empty() || rest == "\x1a") break;
    const auto size = csv_ ? csv_->Read(rest, at_end_) : frames_->RowSize(rest, at_end_);
    if (!size && rest.size() > kMaxRecordBytes) {
      return Error(Code::kInvalid, "line {}: the row is longer than {} MiB; is a quote left open?",
                   line_, kMaxRecordBytes >> 20);
    }
    if (!size) return nullptr;
    const std::string_view record = rest.substr(0, *size);
    position_ += *size;
    after_return_ = false;
    bool is_row = !Trim(record).empty();
    if (csv_) csv_->SawEmptyLines(line_ - last_record_line_ - 1);
    if (csv_) ARROW_RETURN_NOT_OK(csv_->IsRow(record, line_, Rest()).Value(&is_row));
    const bool is_wanted = is_row && rows_ >= options_.skip;
    const Status parsed = is_wanted ? ParseRow(record) : Status::OK();
    if (!parsed.ok()) ARROW_RETURN_NOT_OK(Refuse(record, parsed));
    line_ += std::ranges::count(record, '\n');
    last_record_line_ = line_;
    rows_ += is_row ? 1 : 0;
    if (is_wanted && parsed.ok()) return &std::get<std::vector<Datum>>(row_);
  }
  if (at_end_) ARROW_RETURN_NOT_OK(csv_ ? csv_->CheckEnd() : frames_->CheckEnd());
  return nullptr;
}

Status RowReader::ParseRow(std::string_view record) {
  if (options_.format == InputFormat::kDebeziumJson) return hooks_.parse(record);
  const Status parsed = csv_                      ? csv_->Parse(std::get<std::vector<Datum>>(row_))
                        : options_.ignore_unknown ? json_.Pick(record, row_type_, row_)
                                                  : json_.Parse(record, row_type_, row_);
  if (!parsed.ok() && frames_ && json_.Pick(record, row_type_, row_).ok())
    return Error(Code::kInvalid, "{}; --ignore-unknown leaves it out", parsed.message());
  ARROW_RETURN_NOT_OK(parsed);
  if (frames_ && options_.ignore_unknown &&
      std::ranges::all_of(std::get<std::vector<Datum>>(row_), &Datum::IsNull) &&
      !json_.Parse(record, row_type_, row_).ok())
    return Error(Code::kInvalid, "the row has values, but none for the table's columns");
  return hooks_.check ? hooks_.check(std::get<std::vector<Datum>>(row_)) : Status::OK();
}

Status RowReader::Refuse(std::string_view record, const Status& why) {
  Status error = WithContext(why, fmt::format("line {}", line_));
  if (!options_.set_aside) {
    failed_at_row_ = true;
    return error;
  }
  if (csv_) return options_.set_aside(csv_->header(), record, error);
  std::string line(record);
  std::ranges::replace_if(line, IsLineEnd, ' ');
  return options_.set_aside("", line, error);
}

std::vector<std::string> RowReader::Notes() const {
  std::vector<std::string> notes = spelling_.Notes();
  if (csv_) std::ranges::move(csv_->Notes(!options_.deleting), std::back_inserter(notes));
  return notes;
}

}  // namespace tarn
