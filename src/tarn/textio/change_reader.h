#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tarn/model/partition_name.h"
#include "tarn/model/table.h"
#include "tarn/textio/batch_rows.h"
#include "tarn/textio/debezium.h"
#include "tarn/textio/row_reader.h"

namespace tarn {

/// `__bucket`, `__offset` and `__change`, which say where a row of a log is and what it does.
const std::vector<Field>& MetaColumns();
/// What an input may have besides a table's columns: MetaColumns, those of a `$changelog`, and
/// kDeletedColumn, which is last.
const std::vector<Field>& MarkerColumns();
/// "+A", "+I", "-U", "+U" and "-D", in the order of the protocol's numbers.
inline constexpr std::string_view kChangeNames[] = {"+A", "+I", "-U", "+U", "-D"};

/// Reads input as the writes that it asks of a table, and refuses there a row that the table would.
class ChangeReader {
 public:
  /// It starts with the table's columns.
  using Row = std::vector<Datum>;

  /// The table that is written. Each may be left out. Errors count as those of RowHooks do.
  struct Target {
    /// `columns` marks those of a partial update, and is empty for a whole row.
    std::function<Status(const Row& row, bool deletes, const std::vector<bool>& columns)> take;
    /// Checks an upsert or an append before anything is taken for its row.
    std::function<Status(const Row& row)> check;
    /// The row with this one's key, after all that has been taken.
    std::function<Result<std::optional<Row>>(const Row& key)> find;
    /// The table, if it has gained columns.
    std::function<Result<std::optional<TableDescriptor>>()> reload;
  };

  ChangeReader(const TableDescriptor& table, const InputOptions& options, Target target);
  ChangeReader(const ChangeReader&) = delete;

  /// Passes on the writes in these bytes, up to a bad row. No bytes end the input.
  Status Feed(std::string_view bytes);
  /// Likewise for an input of batches.
  Status Feed(const arrow::RecordBatch& batch);

  // As those of RowReader. What is put back is read only when more is fed.
  int64_t unread_bytes() const { return reader_.unread_bytes(); }
  std::string TakeUnread() { return reader_.TakeUnread(); }
  void PutBack(std::string_view unread) { reader_.Feed(unread); }

  /// A reader that goes on from where this one is, writes nothing, and passes over bad rows.
  std::unique_ptr<ChangeReader> Fork() const;
  const Spelling& spelling() const { return reader_.spelling(); }
  /// Of the row that is being taken.
  LazyRowText Source() const { return has_batches_ ? batches_.Source() : reader_.Source(); }

  /// The rows skipped, read or kept as dead letters so far.
  int64_t rows() const { return reader_.rows() + batches_.rows(); }
  /// Whether the error was about one row, which can be skipped, and not about the whole input.
  bool failed_at_row() const { return reader_.failed_at_row() || batches_.failed_at_row(); }
  /// What a user should know about how the input was read.
  std::vector<std::string> Notes() const;
  /// How many rows from the input's start have been passed over, or had their writes passed on.
  int64_t settled_rows() const { return rows() - (before_ ? 1 : 0); }

 private:
  RowHooks MakeHooks();
  InputOptions Guarded(InputOptions options);
  Result<bool> Reload();
  Status OnRow(const Row& row, const std::vector<bool>& given);
  Status OnEvent(std::string_view line);
  Status Check(const Row& row, bool deletes) const;
  Status CheckTakesUpdates() const;
  Status Delete(const Row& row);
  /// An update's old row is deleted only if the update changes its key.
  Status Write(const std::optional<Row>& before, const Row& row, const std::vector<bool>& given);
  /// The row with stored values in place of Debezium's placeholders. Nothing if it has none.
  Result<std::optional<Row>> WithStoredValues(const Row& row, const Row& key) const;
  /// The columns of a partial update, or none. It notes those that become NULL otherwise.
  std::vector<bool> ColumnsToWrite(const std::vector<bool>& given);

  TableDescriptor table_;
  const InputOptions options_;
  const Target target_;
  const PartitionNamer namer_;
  std::vector<int> key_, filled_in_;
  RowReader reader_;
  BatchRows batches_;
  DebeziumParser debezium_;
  bool has_batches_ = false;
  std::optional<Row> before_;  ///< A -U row, until the next row has come.
  std::vector<bool> nulled_;   ///< The columns that some row lacked.
};

/// Fails if the table cannot take an input of this kind at all.
Status CheckTakesInput(const TablePath& path, const TableDescriptor& table,
                       const InputOptions& options);

}  // namespace tarn
