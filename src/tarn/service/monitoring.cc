#include "tarn/service/monitoring.h"

#include <cerrno>
#include <map>

#include "tarn/base/system_error.h"
#include "tarn/service/authorization.h"

namespace tarn::service {

Job<Result<std::vector<TableFigures>>> ListTableFigures(const Context& context, size_t samples) {
  return {context, context.backend.workers, [samples](const Context& c) {
            std::vector<TableFigures> figures;
            for (const TablePtr& table : VisibleTables(c))
              figures.push_back(c.backend.monitor.Measure(table, samples));
            return figures;
          }};
}

Job<Result<TableFigures>> GetTableFigures(const Context& context, const TablePath& path) {
  return {context, context.backend.workers, [path](const Context& c) -> Result<TableFigures> {
            ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                                  AuthorizedTable(c, Operation::kDescribe, path));
            return c.backend.monitor.Measure(table, Monitor::kMaxSamples);
          }};
}

Job<Result<NodeFigures>> GetNodeFigures(const Context& context) {
  return {context, context.backend.workers, [](const Context& c) -> Result<NodeFigures> {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kDescribe));
            const Ownership& ownership = c.backend.ownership;
            std::map<int32_t, int64_t> buckets;
            for (const TablePtr& table : c.backend.tables.All()) {
              for (const auto& [id, partition] : table->partitions) {
                for (const auto& log : partition.logs) {
                  if (const auto owner = ownership.OwnerOf(log->key())) ++buckets[owner->node];
                }
              }
            }
            NodeFigures figures{.self = ownership.Self().id,
                                .process = c.backend.monitor.MeasureProcess()};
            for (const NodeInfo& node : ownership.Nodes())
              figures.nodes.push_back({node, buckets[node.id]});
            return figures;
          }};
}

const CallMeter& MeterOf(Backend& backend, std::string_view name) {
  return backend.meters.Of(name);
}

std::string_view RemedyOf(const TableFigures::Lake& lake) {
  // While tiering works, the only error that a lake can have is that there are dead letters.
  if (!lake.error.ok() && !lake.is_stuck)
    return "Fix the rows in those files and append them again, or let them go; then delete the "
           "files.";
  const Status& error = lake.error.ok() ? lake.last_error : lake.error;
  if (SystemErrorOf(error) == ENOSPC) return "Free space on that disk. Tiering goes on by itself.";
  switch (CodeOf(error)) {
    case Code::kNotFound:
      return "Put the lake table back at its location, with all of its files. Tiering goes on by "
             "itself.";
    case Code::kNetwork:
    case Code::kTimeout:
    case Code::kStorage:
      return "Check that the warehouse and the catalog can be reached and written to: `tarn "
             "doctor` "
             "tries both, and `tarn config set` changes credentials. Tiering goes on by itself.";
    case Code::kCorrupt:
    case Code::kLogStorage:
      return "Check the disk. For a file of the log, stop the server and run `tarn repair`; put a "
             "lake's file back from a copy. The manual's page on reliability says what each costs.";
    default:
      return "Undo what was changed in the lake table, or do as the message says. The manual's "
             "page on the lake lists each case. Tiering then goes on by itself.";
  }
}

}  // namespace tarn::service
