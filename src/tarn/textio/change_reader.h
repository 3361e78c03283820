#pragma once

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
/// "+A", "+I", "-U", "+U" and "-D", in the order of the protocol's numbers.
inline constexpr std::string_view kChangeNames[] = {"+A", "+I", "-U", "+U", "-D"};

/// Reads input as the writes that it asks of a table, and refuses there a row that the table would.
class ChangeReader {
 public:
  /// The row starts with the table's columns.
  using Take = std::function<Status(const std::vector<Datum>& row, bool deletes)>;

  ChangeReader(const TableDescriptor& table, const InputOptions& options, Take take);
  ChangeReader(const ChangeReader&) = delete;

  /// Passes on the writes in these bytes, up to a bad row. No bytes end the input.
  Status Feed(std::string_view bytes);

  /// Likewise for an input of batches, which also ends with no bytes.
  Status Feed(const arrow::RecordBatch& batch) { return batches_.Read(batch); }

  /// The rows passed over, set aside or read so far.
  int64_t rows() const { return reader_.rows() + batches_.rows(); }
  /// Whether the error was about one row, which can be skipped, and not about the whole input.
  bool failed_at_row() const { return reader_.failed_at_row() || batches_.failed_at_row(); }
  /// What a user should know about how the input was read.
  std::vector<std::string> Notes() const;
  /// How many rows from the input's start have been passed over, or had their writes passed on.
  int64_t settled_rows() const { return rows() - (before_ ? 1 : 0); }

 private:
  RowReader::Hooks MakeHooks();
  InputOptions Guarded(InputOptions options);
  Status OnRow(const std::vector<Datum>& row);
  Status OnEvent(std::string_view line);
  Status Check(const std::vector<Datum>& row, bool deletes) const;
  Status CheckTakesUpdates() const;
  /// An update's old row is deleted only if the update changes its key.
  Status Write(const std::optional<std::vector<Datum>>& before, const std::vector<Datum>& row,
               bool deletes);

  const TableDescriptor table_;
  const bool deleting_;
  const Take take_;
  const PartitionNamer namer_;
  std::vector<int> key_, filled_in_;
  RowReader reader_;
  BatchRows batches_;
  DebeziumParser debezium_;
  std::optional<std::vector<Datum>> before_;  ///< A -U row, until the next row has come.
};

/// Fails if the table cannot take an input of this kind at all.
Status CheckTakesInput(const TablePath& path, const TableDescriptor& table,
                       const InputOptions& options);

}  // namespace tarn
