#pragma once

// Deleting a lake table takes long, so it holds the DDL transaction only for a few short steps. In
// between, a note keeps other tables from taking the name. Whoever finds such a note may finish the
// purge, even beside the one who began it.

#include "tarn/tables/tables.h"

namespace tarn {

/// Runs the purge and, whatever comes of it, removes its note. The caller holds no DDL transaction.
Status FinishPurge(Tables& tables, const BegunPurge& purge);

/// Finishes the purges of this name. False if there was none.
Result<bool> FinishPurges(Tables& tables, const TablePath& path);

/// Finishes those that a stop or a kill has cut short. Failures go to the server's log.
void ResumePurges(Tables& tables, const std::atomic<bool>& stop);

}  // namespace tarn
