// Appends, upserts and deletes. Programs include <fluss.hpp>.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fluss/result.hpp"
#include "fluss/row_writing.hpp"

namespace arrow {
class RecordBatch;
}  // namespace arrow

namespace tarn::client {
class OpenTable;
}  // namespace tarn::client

namespace tarn::stream {
class KeyWriter;
class LogWriter;
struct PendingWrite;
}  // namespace tarn::stream

namespace fluss {

/// What a row of a log says. A log table has AppendOnly alone.
enum class ChangeType { AppendOnly, Insert, UpdateBefore, UpdateAfter, Delete };

class WriteResult : public detail::Handle<tarn::stream::PendingWrite> {
 public:
  /// Blocks until the server has acknowledged all rows of the call, or the writer has given up.
  Result Wait();
};

// Both writers send rows in the background, in order within each bucket, and create the partitions
// that their rows need. A call that refuses its rows has taken none of them.
//
// A batch that the server refuses fails with those after it in its bucket, and the other buckets go
// on. When a writer runs out of retries, it fails all rows that it holds, of which some may have
// been stored. After either, writes fail too, until a Flush has reported the error, which only one
// Flush does. The destructor flushes, but cannot report.

class AppendWriter : public detail::Handle<tarn::stream::LogWriter> {
 public:
  Result Append(const GenericRow& row);
  Result Append(const GenericRow& row, WriteResult& out);
  /// The batch has the table's columns, in order, in the types of Table::GetArrowSchema.
  Result AppendArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch);
  Result AppendArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch, WriteResult& out);
  /// Blocks until all earlier appends have been acknowledged.
  Result Flush();
};

class UpsertWriter : public detail::Handle<tarn::stream::KeyWriter> {
 public:
  Result Upsert(const GenericRow& row);
  Result Upsert(const GenericRow& row, WriteResult& out);
  /// Only the primary key's columns count, each in its place among the table's.
  Result Delete(const GenericRow& row);
  Result Delete(const GenericRow& row, WriteResult& out);
  /// Tarn only. Upserts the rows in order, or deletes those whose flag in `deletes` is set. The
  /// batch is as for AppendArrowBatch; `deletes` is empty, or has a flag for each row.
  Result WriteArrowBatch(const std::shared_ptr<arrow::RecordBatch>& batch,
                         const std::vector<bool>& deletes, WriteResult& out);
  /// Blocks until all earlier writes have been acknowledged.
  Result Flush();
};

class TableAppend : public detail::Handle<tarn::client::OpenTable> {
 public:
  Result CreateWriter(AppendWriter& out);
};

class TableUpsert : public detail::Handle<tarn::client::OpenTable> {
 public:
  /// Only these columns, which include the primary key, are written. The last of the two calls
  /// counts.
  TableUpsert& PartialUpdateByIndex(std::vector<size_t> column_indices);
  TableUpsert& PartialUpdateByName(std::vector<std::string> column_names);
  Result CreateWriter(UpsertWriter& out);

 private:
  std::vector<size_t> indexes_;
  std::vector<std::string> names_;
};

}  // namespace fluss
