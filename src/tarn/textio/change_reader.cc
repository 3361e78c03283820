#include "tarn/textio/change_reader.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

/// A row with no key has no place. A delete needs nothing else.
std::vector<Field> InputColumnsOf(const TableDescriptor& table) {
  std::vector<Field> columns = table.schema.columns;
  for (Field& column : columns) {
    const auto is_in = [&](const auto& key) { return std::ranges::count(key, column.name) > 0; };
    if (!table.schema.primary_key.empty()) column.type.nullable = true;
    if (is_in(table.schema.primary_key) || is_in(table.bucket_keys) || is_in(table.partition_keys))
      column.type.nullable = false;
  }
  std::ranges::copy(MetaColumns(), std::back_inserter(columns));
  return columns;
}

}  // namespace

const std::vector<Field>& MetaColumns() {
  static const std::vector<Field> kColumns{{std::string(kBucketColumn), {TypeKind::kInt}},
                                           {std::string(kOffsetColumn), {TypeKind::kBigInt}},
                                           {std::string(kChangeColumn), {TypeKind::kString}}};
  return kColumns;
}

ChangeReader::ChangeReader(const TableDescriptor& table, const InputOptions& options, Take take)
    : table_(table),
      deleting_(options.deleting),
      take_(std::move(take)),
      namer_(table),
      key_(FindFields(table.schema.columns, table.schema.primary_key, Code::kInvalid).ValueOr({})),
      filled_in_(FindFields(table.schema.columns, table.schema.auto_increment, Code::kInvalid)
                     .ValueOr({})),
      reader_(InputColumnsOf(table), Guarded(options), MakeHooks()),
      batches_(InputColumnsOf(table), Guarded(options), MakeHooks()),
      debezium_(table.schema.columns) {}

RowReader::Hooks ChangeReader::MakeHooks() {
  return {MetaColumns().size(), [this](std::string_view line) { return OnEvent(line); },
          [this](const std::vector<Datum>& row) { return OnRow(row); }};
}

/// Some errors are not about their row alone. Without the row after it, a -U row would delete its
/// key.
InputOptions ChangeReader::Guarded(InputOptions options) {
  if (!options.set_aside) return options;
  options.set_aside = [this, set_aside = options.set_aside](
                          std::string_view header, std::string_view text, const Status& why) {
    if (CodeOf(why) == Code::kStale) return why;
    return before_ ? WithContext(why, "half of an update cannot be set aside")
                   : set_aside(header, text, why);
  };
  return options;
}

Status CheckTakesInput(const TablePath& path, const TableDescriptor& table,
                       const InputOptions& options) {
  if (!table.schema.primary_key.empty() ||
      (!options.deleting && options.format != InputFormat::kDebeziumJson))
    return Status::OK();
  return Error(Code::kInvalid,
               "{} has no primary key, so it takes neither deletes nor change events",
               path.ToString());
}

Status ChangeReader::Feed(std::string_view bytes) {
  bytes.empty() ? reader_.EndInput() : reader_.Feed(bytes);
  auto row = reader_.Next();
  while (row.ok() && *row != nullptr) row = reader_.Next();
  if (row.ok() && bytes.empty() && before_)
    return Error(Code::kInvalid, "the input ends with a -U row, which needs the +U row after it");
  return row.status();
}

Status ChangeReader::Check(const std::vector<Datum>& row, bool deletes) const {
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
  return Status::OK();
}

Status ChangeReader::CheckTakesUpdates() const {
  if (deleting_ || table_option::kMergeEngine.Text(table_.properties) != "aggregation")
    return Status::OK();
  return Error(Code::kInvalid,
               "this is an update, whose whole new row the table would aggregate with the old one");
}

Status ChangeReader::Write(const std::optional<std::vector<Datum>>& before,
                           const std::vector<Datum>& row, bool deletes) {
  ARROW_RETURN_NOT_OK(Check(row, deletes));
  if (before && std::ranges::any_of(key_, [&](int i) {
        return IsLess((*before)[i], row[i]) || IsLess(row[i], (*before)[i]);
      })) {
    ARROW_RETURN_NOT_OK(Check(*before, true));
    ARROW_RETURN_NOT_OK(take_(*before, true));
  }
  return take_(row, deletes);
}

Status ChangeReader::OnRow(const std::vector<Datum>& row) {
  const auto* given = std::get_if<std::string>(&row.back());
  const std::string_view change = given == nullptr ? kChangeNames[0] : *given;
  if (std::ranges::count(kChangeNames, change) == 0) {
    return Error(Code::kInvalid, "{} is +A, +I, -U, +U or -D, not {}", kChangeColumn,
                 Excerpt(change));
  }
  if (key_.empty() && change != "+A" && change != "+I") {
    return Error(Code::kInvalid, "a log table takes appends only, not the change {}", change);
  }
  if (change.ends_with('U')) ARROW_RETURN_NOT_OK(CheckTakesUpdates());
  if (change == "-U" && !deleting_) {
    ARROW_RETURN_NOT_OK(before_ ? Write({}, *before_, true) : Status::OK());
    before_ = row;
    return Status::OK();
  }
  ARROW_RETURN_NOT_OK(Write(before_, row, deleting_ || change == "-D"));
  before_.reset();
  return Status::OK();
}

Status ChangeReader::OnEvent(std::string_view line) {
  ARROW_ASSIGN_OR_RAISE(const DebeziumParser::Event event, debezium_.Parse(line));
  if (event.is_update) ARROW_RETURN_NOT_OK(CheckTakesUpdates());
  if (event.after) return Write(event.before, *event.after, deleting_);
  return event.before ? Write({}, *event.before, true) : Status::OK();
}

std::vector<std::string> ChangeReader::Notes() const {
  std::vector<std::string> notes = reader_.Notes();
  std::ranges::move(batches_.Notes(), std::back_inserter(notes));
  for (const auto& [column, unit] : debezium_.assumed_units()) {
    notes.push_back(fmt::format("the numbers in column {} were read as {}, by its precision",
                                Excerpt(column), unit));
  }
  return notes;
}

}  // namespace tarn
