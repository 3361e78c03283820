#pragma once

// DDL across the catalog, the log and the lake. Thread-safe. Calls block, and are durable when they
// return.

#include "tarn/model/table_change.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// Checks a new table's descriptor, and fills in what the server decides. It changes nothing else.
Status CompleteNewTable(const Tables& tables, TableDescriptor& table);

Status CreateTable(Tables& tables, const TablePath& path, TableDescriptor descriptor);

/// The lake table is updated by the next tiering round. Turning tiering on again is refused if rows
/// have left the log meanwhile.
Status AlterTable(Tables& tables, const TablePath& path, const TableChange& change);

/// Tiers the last rows, deletes the stream, and leaves the lake table. It is refused, and the table
/// goes on, if rows cannot be tiered.
Status DropTable(Tables& tables, const TablePath& path);
Status DropDatabase(Tables& tables, const std::string& name, bool cascade);

/// Deletes a lake table and its files: that of the table, which must not be tiered unless it goes
/// too, or else the one that a dropped table has left. kTableNotExist if there is nothing to drop.
/// Other DDL goes on while the files are deleted.
Status DropLake(Tables& tables, const TablePath& path, bool with_stream);

}  // namespace tarn
