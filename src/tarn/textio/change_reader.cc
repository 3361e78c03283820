#include "tarn/textio/change_reader.h"

#include <algorithm>
#include <span>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"
#include "tarn/textio/unavailable_value.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

/// A row with no key cannot be stored. A delete needs nothing else.
std::vector<Field> InputColumnsOf(const TableDescriptor& table) {
  std::vector<Field> columns = table.schema.columns;
  for (Field& column : columns) {
    const auto is_in = [&](const auto& key) { return std::ranges::count(key, column.name) > 0; };
    if (!table.schema.primary_key.empty()) column.type.nullable = true;
    if (is_in(table.schema.primary_key) || is_in(table.bucket_keys) || is_in(table.partition_keys))
      column.type.nullable = false;
  }
  std::ranges::copy(MarkerColumns(), std::back_inserter(columns));
  return columns;
}

/// One of kChangeNames, by the values of the MarkerColumns that end the row.
Result<std::string_view> ChangeOf(const std::vector<Datum>& row) {
  enum Marker { kChange = 2, kChangeType = 3, kDeleted = 6 };
  constexpr std::pair<std::string_view, std::string_view> kChangeTypes[] = {
      {"insert", "+I"},          {"update_before", "-U"},    {"update_after", "+U"},
      {"update_preimage", "-U"}, {"update_postimage", "+U"}, {"delete", "-D"}};
  const auto markers = std::span(row).last(MarkerColumns().size());
  if (const auto* deleted = std::get_if<int64_t>(&markers[kDeleted]); deleted && *deleted != 0)
    return kChangeNames[4];
  if (const auto* given = std::get_if<std::string>(&markers[kChange])) {
    const auto* found = std::ranges::find(kChangeNames, *given);
    if (found != std::end(kChangeNames)) return *found;
    return Error(Code::kInvalid, "{} is +A, +I, -U, +U or -D, not {}", kChangeColumn,
                 Excerpt(*given));
  }
  const auto* type = std::get_if<std::string>(&markers[kChangeType]);
  if (type == nullptr) return kChangeNames[0];
  for (const auto& [word, change] : kChangeTypes) {
    if (word == *type) return change;
  }
  return Error(Code::kInvalid,
               "_change_type is insert, update_before, update_after or delete, not {}",
               Excerpt(*type));
}

}  // namespace

const std::vector<Field>& MetaColumns() {
  static const std::vector<Field> kColumns(MarkerColumns().begin(), MarkerColumns().begin() + 3);
  return kColumns;
}

const std::vector<Field>& MarkerColumns() {
  static const std::vector<Field> kColumns{{std::string(kBucketColumn), {TypeKind::kInt}},
                                           {std::string(kOffsetColumn), {TypeKind::kBigInt}},
                                           {std::string(kChangeColumn), {TypeKind::kString}},
                                           {"_change_type", {TypeKind::kString}},
                                           {"_log_offset", {TypeKind::kString}},
                                           {"_commit_timestamp", {TypeKind::kString}},
                                           {std::string(kDeletedColumn), {TypeKind::kBoolean}}};
  return kColumns;
}

ChangeReader::ChangeReader(const TableDescriptor& table, const InputOptions& options, Target target)
    : table_(table),
      options_(Guarded(options)),
      target_(std::move(target)),
      namer_(table),
      key_(FindFields(table.schema.columns, table.schema.primary_key, Code::kInvalid).ValueOr({})),
      filled_in_(FindFields(table.schema.columns, table.schema.auto_increment, Code::kInvalid)
                     .ValueOr({})),
      reader_(InputColumnsOf(table), options_, MakeHooks()),
      batches_(InputColumnsOf(table), options_, MakeHooks(), reader_.spelling()),
      debezium_(table_.schema, options_, reader_.spelling()),
      nulled_(table.schema.columns.size()) {}

RowHooks ChangeReader::MakeHooks() {
  return {MarkerColumns().size(), std::bind_front(&ChangeReader::OnEvent, this),
          std::bind_front(&ChangeReader::OnRow, this),
          std::bind_front(&ChangeReader::Reload, this)};
}

/// Without the row after it, a -U row would delete its key.
InputOptions ChangeReader::Guarded(InputOptions options) {
  if (!options.dead_letter) return options;
  options.dead_letter = [this, dead_letter = options.dead_letter](
                            std::string_view header, std::string_view text, const Status& why) {
    return before_ && target_.take ? WithContext(why, "half of an update cannot be a dead letter")
                                   : dead_letter(header, text, why);
  };
  return options;
}

std::unique_ptr<ChangeReader> ChangeReader::Fork() const {
  InputOptions options = options_;
  options.dead_letter = [](auto&&...) { return Status::OK(); };
  auto fork = std::make_unique<ChangeReader>(table_, options, Target());
  fork->reader_.ContinueFrom(reader_);
  fork->batches_.ContinueFrom(batches_);
  return fork;
}

Result<bool> ChangeReader::Reload() {
  if (!target_.reload) return false;
  ARROW_ASSIGN_OR_RAISE(std::optional<TableDescriptor> wider, target_.reload());
  if (!wider) return false;
  if (before_) before_->resize(table_.schema.columns.size());
  table_ = *std::move(wider);
  if (before_) before_->resize(table_.schema.columns.size());
  nulled_.resize(table_.schema.columns.size());
  reader_.SetColumns(InputColumnsOf(table_));
  batches_.SetColumns(InputColumnsOf(table_));
  return true;
}

Status CheckTakesInput(const TablePath& path, const TableDescriptor& table,
                       const InputOptions& options) {
  if (table.schema.primary_key.empty()) {
    if (!options.deleting && !options.partial && options.format != InputFormat::kDebeziumJson)
      return Status::OK();
    return Error(Code::kInvalid, "{} has no primary key, so it takes {}", path.ToString(),
                 options.partial ? "no partial updates" : "neither deletes nor change events");
  }
  if (const Option& option = table_option::kDeleteBehavior;
      options.deleting && option.Text(table.properties) != "allow") {
    return Error(Code::kInvalid, "{} takes no deletes, as its '{}' is '{}'", path.ToString(),
                 option.key, option.Text(table.properties));
  }
  const std::string engine = table_option::kMergeEngine.Text(table.properties);
  if (!options.partial || engine.empty() || engine == "aggregation") return Status::OK();
  return Error(Code::kInvalid, "{} takes no partial updates, as its merge engine is {}",
               path.ToString(), engine);
}

Status ChangeReader::Feed(std::string_view bytes) {
  bytes.empty() ? reader_.EndInput() : reader_.Feed(bytes);
  auto row = reader_.Next();
  while (row.ok() && *row != nullptr) row = reader_.Next();
  if (row.ok() && bytes.empty() && before_)
    return Error(Code::kInvalid, "the input ends with a -U row, which needs the +U row after it");
  return row.status();
}

Status ChangeReader::Feed(const arrow::RecordBatch& batch) {
  has_batches_ = true;
  return batches_.Read(batch);
}

Status ChangeReader::Check(const Row& row, bool deletes) const {
  if (!namer_.columns().empty())
    ARROW_RETURN_NOT_OK(
        Recode(namer_.OfRow(row).status(), Code::kInvalid, "the row has no partition"));
  const std::vector<Field>& columns = table_.schema.columns;
  for (int i = 0; i < std::ssize(columns) && !key_.empty(); ++i) {
    if (deletes && std::ranges::count(key_, i) == 0) continue;
    const bool is_filled_in = std::ranges::count(filled_in_, i) > 0;
    if (is_filled_in && !row[i].IsNull())
      return Error(Code::kInvalid, "column {}: the server fills it in, so leave it out",
                   Excerpt(columns[i].name));
    if (Datum unused; !is_filled_in && row[i].IsNull()) {
      if (const Status status = SetNull(columns[i].type, unused); !status.ok())
        return WithContext(status, "column " + Excerpt(columns[i].name));
    }
  }
  return deletes || !target_.check ? Status::OK() : target_.check(row);
}

Status ChangeReader::CheckTakesUpdates() const {
  if (options_.deleting || table_option::kMergeEngine.Text(table_.properties) != "aggregation")
    return Status::OK();
  return Error(Code::kInvalid,
               "this is an update, whose whole new row the table would aggregate with the old one");
}

Status ChangeReader::Delete(const Row& row) {
  ARROW_RETURN_NOT_OK(Check(row, true));
  Row key(table_.schema.columns.size());
  for (const int column : key_) key[column] = row[column];
  return target_.take ? target_.take(key, true, {}) : Status::OK();
}

Result<std::optional<ChangeReader::Row>> ChangeReader::WithStoredValues(const Row& row,
                                                                        const Row& key) const {
  const std::vector<Field>& columns = table_.schema.columns;
  std::optional<Row> whole, stored;
  for (int i = 0; i < std::ssize(columns) && !key_.empty(); ++i) {
    if (!IsUnavailable(row[i], columns[i].type) || std::ranges::count(key_, i) > 0) continue;
    if (!whole) {
      whole = row;
      ARROW_RETURN_NOT_OK(CheckTakesUpdates());
      // A row with a part of its key missing is refused for that, and cannot be looked up.
      ARROW_RETURN_NOT_OK(Check(key, true));
      if (target_.find) ARROW_RETURN_NOT_OK(target_.find(key).Value(&stored));
    }
    if (!stored) {
      return Error(
          Code::kInvalid,
          "column {}: the event lacks this large value, which did not change, and the "
          "table has no row to take it from; set the source table's REPLICA IDENTITY to FULL",
          Excerpt(columns[i].name));
    }
    (*whole)[i] = std::move((*stored)[i]);
  }
  return whole;
}

std::vector<bool> ChangeReader::ColumnsToWrite(const std::vector<bool>& given) {
  std::vector<bool> columns;
  for (int i = 0; i < std::ssize(nulled_); ++i) {
    if (given[i] || std::ranges::count(filled_in_, i) > 0) continue;
    if (!options_.partial) {
      nulled_[i] = true;
    } else if (columns.empty()) {
      columns.assign(given.begin(), given.begin() + std::ssize(nulled_));
      for (const int column : filled_in_) columns[column] = false;
    }
  }
  return columns;
}

Status ChangeReader::Write(const std::optional<Row>& before, const Row& row,
                           const std::vector<bool>& given) {
  const bool moves = before && std::ranges::any_of(key_, [&](int i) {
                       return IsLess((*before)[i], row[i]) || IsLess(row[i], (*before)[i]);
                     });
  ARROW_ASSIGN_OR_RAISE(const std::optional<Row> whole,
                        WithStoredValues(row, moves ? *before : row));
  ARROW_RETURN_NOT_OK(Check(whole ? *whole : row, false));
  if (moves) ARROW_RETURN_NOT_OK(Delete(*before));
  return target_.take ? target_.take(whole ? *whole : row, false, ColumnsToWrite(given))
                      : Status::OK();
}

Status ChangeReader::OnRow(const Row& row, const std::vector<bool>& given) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view change, ChangeOf(row));
  if (key_.empty() && change != "+A" && change != "+I") {
    return Error(Code::kInvalid, "a log table takes appends only, not the change {}", change);
  }
  if (change.ends_with('U')) ARROW_RETURN_NOT_OK(CheckTakesUpdates());
  if (options_.deleting) return Delete(row);
  if (change.starts_with('+')) {
    ARROW_RETURN_NOT_OK(Write(before_, row, given));
    before_.reset();
    return Status::OK();
  }
  ARROW_RETURN_NOT_OK(Check(row, true));
  // A -U row with no new row after it leaves nothing of its key.
  if (before_) ARROW_RETURN_NOT_OK(Delete(*before_));
  before_ = change == "-U" ? std::optional(row) : std::nullopt;
  return before_ ? Status::OK() : Delete(row);
}

Status ChangeReader::OnEvent(std::string_view line) {
  ARROW_ASSIGN_OR_RAISE(const DebeziumParser::Event event, debezium_.Parse(line));
  if (event.is_truncate) {
    return Error(Code::kStale,
                 "the source table was truncated. Empty this one with DELETE FROM, and then resume "
                 "with --skip {}",
                 rows() + 1);
  }
  ARROW_ASSIGN_OR_RAISE(const bool has_new_columns, reader_.TakeUnknown(event.members.unknown));
  if (has_new_columns) return OnEvent(line);
  if (event.is_update) ARROW_RETURN_NOT_OK(CheckTakesUpdates());
  if (event.after && !options_.deleting)
    return Write(event.before, *event.after, event.members.given);
  if (event.after) return Delete(*event.after);
  return event.before ? Delete(*event.before) : Status::OK();
}

std::vector<std::string> ChangeReader::Notes() const {
  std::vector<std::string> notes = reader_.Notes(), nulled;
  std::ranges::move(batches_.Notes(), std::back_inserter(notes));
  for (size_t i = 0; i < nulled_.size(); ++i) {
    if (nulled_[i]) nulled.push_back(table_.schema.columns[i].name);
  }
  if (!nulled.empty()) {
    notes.push_back(
        fmt::format("these columns are NULL where the input lacks them: {}{}", Join(nulled),
                    key_.empty() ? "" : ". With --partial they keep their stored values"));
  }
  for (const auto& [column, unit] : debezium_.assumed_units()) {
    notes.push_back(fmt::format("the numbers in column {} were read as {}, by its precision",
                                Excerpt(column), unit));
  }
  return notes;
}

}  // namespace tarn
