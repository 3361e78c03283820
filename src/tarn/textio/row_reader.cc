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

RowReader::RowReader(std::vector<Field> columns, InputOptions options, RowHooks hooks)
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

std::string RowReader::TakeUnread() {
  std::string unread(Rest());
  std::string().swap(buffer_);
  position_ = 0;
  record_ = {};
  row_ = std::vector<Datum>(row_type_.children.size());
  json_.FreeBuffers();
  if (csv_) csv_->FreeBuffers();
  return unread;
}

bool RowReader::Begin() {
  // A first line tells, and a line cannot be read before it has ended anyway.
  const size_t first = buffer_.find_first_not_of(" \t\r\n");
  if (!at_end_ && buffer_.size() <= kMaxRecordBytes &&
      buffer_.find_first_of("\r\n", first) == std::string::npos)
    return false;
  if (buffer_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  if (options_.format ? options_.format == InputFormat::kCsv : !LooksLikeJson(Rest())) {
    csv_.emplace(row_type_.children, hooks_, options_, spelling_);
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
  if (frames_ && options_.null_text)
    return Error(Code::kInvalid,
                 "the input is JSON, which has its own null, and --null is for CSV");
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
    const std::string_view record = record_ = rest.substr(0, *size);
    position_ += *size;
    after_return_ = false;
    bool is_row = !Trim(record).empty();
    if (csv_) csv_->SawEmptyLines(line_ - last_record_line_ - 1);
    if (csv_) ARROW_RETURN_NOT_OK(csv_->IsRow(record, line_, Rest()).Value(&is_row));
    const bool is_wanted = is_row && rows_ >= options_.skip;
    const Status parsed = is_wanted ? ParseRow() : Status::OK();
    if (!parsed.ok()) ARROW_RETURN_NOT_OK(Refuse(parsed));
    line_ += std::ranges::count(record, '\n');
    last_record_line_ = line_;
    rows_ += is_row ? 1 : 0;
    if (is_wanted && parsed.ok()) return &std::get<std::vector<Datum>>(row_);
  }
  if (at_end_) ARROW_RETURN_NOT_OK(csv_ ? csv_->CheckEnd() : frames_->CheckEnd());
  return nullptr;
}

void RowReader::SetColumns(std::vector<Field> columns) {
  row_type_.children = std::move(columns);
  row_ = std::vector<Datum>(row_type_.children.size());
}

void RowReader::ContinueFrom(const RowReader& other) {
  spelling_ = other.spelling_;
  frames_ = other.frames_;
  after_return_ = other.after_return_;
  line_ = other.line_;
  rows_ = other.rows_;
  buffer_ = other.Rest();
  if (!other.csv_) return;
  csv_.emplace(row_type_.children, hooks_, options_, spelling_);
  std::string_view header = other.csv_->header();
  if (header.starts_with(kByteOrderMark)) header.remove_prefix(kByteOrderMark.size());
  csv_->Read(header, true);
  std::ignore = csv_->IsRow(header, line_, "");
}

Result<bool> RowReader::TakeUnknown(const std::vector<std::string>& names) {
  constexpr size_t kMostNoted = 20;
  if (names.empty()) return false;
  ARROW_ASSIGN_OR_RAISE(const bool changed, hooks_.on_unknown ? hooks_.on_unknown() : false);
  if (changed) return true;
  if (!options_.ignore_unknown) {
    return Error(Code::kInvalid, "{}; --ignore-unknown leaves it out",
                 FindField(row_type_.children, names[0], Code::kInvalid).status().message());
  }
  for (const std::string& name : names) {
    if (left_out_.size() < kMostNoted) left_out_.insert(Excerpt(name));
  }
  return false;
}

Status RowReader::ParseRow() {
  if (options_.format == InputFormat::kDebeziumJson) return hooks_.parse(record_);
  ARROW_RETURN_NOT_OK(csv_ ? ParseCsv() : ParseJson());
  if (!hooks_.check) return Status::OK();
  return hooks_.check(std::get<std::vector<Datum>>(row_), csv_ ? csv_->given() : members_.given);
}

Status RowReader::ParseCsv() {
  if (csv_->has_unknown_columns() && hooks_.on_unknown) {
    ARROW_ASSIGN_OR_RAISE(const bool changed, hooks_.on_unknown());
    if (changed) ARROW_RETURN_NOT_OK(Recode(csv_->Remap(), Code::kStale, "the table has changed"));
  }
  return csv_->Parse(record_, std::get<std::vector<Datum>>(row_));
}

Status RowReader::ParseJson() {
  Status parsed = json_.Pick(record_, row_type_, row_, members_);
  if (CodeOf(parsed) == Code::kStale) return parsed;
  ARROW_ASSIGN_OR_RAISE(const bool changed, TakeUnknown(members_.unknown));
  if (changed) return ParseJson();
  if (parsed.ok() && !members_.unknown.empty() &&
      std::ranges::all_of(std::get<std::vector<Datum>>(row_), &Datum::IsNull))
    return Error(Code::kInvalid, "the row has values, but none for the table's columns");
  return parsed;
}

LazyRowText RowReader::Source() const {
  RowText row{csv_ ? csv_->header() : "", std::string(record_), fmt::format("line {}", line_)};
  if (!csv_) std::ranges::replace_if(row.text, IsLineEnd, ' ');
  return [row = std::move(row)] { return row; };
}

Status RowReader::Refuse(const Status& why) {
  Status error = WithContext(why, fmt::format("line {}", line_));
  if (CodeOf(why) != Code::kInvalid) return error;
  failed_at_row_ = !options_.dead_letter;
  if (failed_at_row_) return error;
  const RowText row = Source()();
  return options_.dead_letter(row.header, row.text, error);
}

std::vector<std::string> RowReader::Notes() const {
  std::vector<std::string> notes = spelling_.Notes();
  const ColumnMap members{.unknown = {left_out_.begin(), left_out_.end()}};
  std::ranges::move(csv_ ? csv_->Notes() : members.Notes(), std::back_inserter(notes));
  return notes;
}

}  // namespace tarn
