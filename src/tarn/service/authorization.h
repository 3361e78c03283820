#pragma once

// The checks with which operations start. Those that return a Status fail with kAuthorization.

#include "tarn/service/backend.h"

namespace tarn::service {

/// The default target is the cluster.
inline Status Authorize(const Context& context, Operation operation, const Target& target = {}) {
  return context.backend.access.Check(context.who, operation, target);
}

inline Status Authorize(const Context& context, Operation operation, const TablePath& path) {
  return Authorize(context, operation, Target::Table(path));
}

/// Rules name tables by their paths. So for a caller who needs a rule, this also fails if there is
/// no such table.
Status AuthorizeById(const Context& context, Operation operation, TableId table_id);

/// The table, if the caller has the right to it.
Result<TablePtr> AuthorizedTable(const Context& context, Operation operation,
                                 const TablePath& path);
Result<TablePtr> AuthorizedTable(const Context& context, Operation operation, TableId table_id);

/// Whether the caller may know of the table. Operations that list things leave out the others.
inline bool IsVisible(const Context& context, const TablePath& path) {
  return context.backend.access.Allows(context.who, Operation::kDescribe, Target::Table(path));
}

/// In order of name.
std::vector<TablePtr> VisibleTables(const Context& context);

/// For the operations that describe the catalog. A node that its cluster may have left behind must
/// not answer those from its memory.
template <typename Work>
auto Describing(const Context& context, Work work) {
  using Outcome = decltype(work(context));
  return Job<Outcome>(context, context.backend.workers,
                      [work = std::move(work)](const Context& running) -> Outcome {
                        ARROW_RETURN_NOT_OK(running.backend.ownership.CheckCurrent());
                        return work(running);
                      });
}

/// For IF EXISTS and IF NOT EXISTS: with `ignores`, a failure for that cause counts as success.
inline Status IgnoreIf(bool ignores, Code cause, const Status& status) {
  return ignores && CodeOf(status) == cause ? Status::OK() : status;
}

}  // namespace tarn::service
