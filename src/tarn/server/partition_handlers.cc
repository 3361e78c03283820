// Partitions.
#include <algorithm>

#include "tarn/model/partition_name.h"
#include "tarn/server/handlers.h"
#include "tarn/tables/partition_ddl.h"

namespace tarn {

Status Handle(Services& services, const pb::ListPartitionInfosRequest& request,
              pb::ListPartitionInfosResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                        services.tables.Find(FromMessage(request.table_path())));
  ARROW_RETURN_NOT_OK(table->CheckPartitioned());
  const PartitionNamer namer(table->info.descriptor);
  const Properties wanted = FromMessage(request.partial_partition_spec());
  ARROW_RETURN_NOT_OK(namer.CheckPartial(wanted));
  for (const auto& [name, id] : table->partition_ids) {
    const Properties spec = namer.SpecOf(name);
    if (!std::ranges::includes(spec, wanted)) continue;
    std::vector<std::pair<std::string, std::string>> ordered;
    for (const std::string& key : table->info.descriptor.partition_keys)
      ordered.emplace_back(key, spec.at(key));
    pb::PbPartitionInfo& out = *response.add_partitions_info();
    out.set_partition_id(id);
    ToMessage(ordered, out.mutable_partition_spec());
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::CreatePartitionRequest& request,
              pb::CreatePartitionResponse&) {
  return Unless(request.ignore_if_not_exists(), Code::kPartitionExists,
                CreatePartition(services.tables, FromMessage(request.table_path()),
                                FromMessage(request.partition_spec())));
}

Status Handle(Services& services, const pb::DropPartitionRequest& request,
              pb::DropPartitionResponse&) {
  return Unless(request.ignore_if_not_exists(), Code::kPartitionNotExist,
                DropPartition(services.tables, FromMessage(request.table_path()),
                              FromMessage(request.partition_spec())));
}

}  // namespace tarn
