// The cluster's settings.

#include "tarn/base/text.h"
#include "tarn/server/handlers.h"

namespace tarn {

Result<OptionChanges> OptionChangesOf(
    const google::protobuf::RepeatedPtrField<pb::PbAlterConfig>& asked) {
  OptionChanges changes;
  for (const pb::PbAlterConfig& change : asked) {
    const auto operation = static_cast<ConfigOperation>(change.op_type());
    if (operation == ConfigOperation::kUnset) {
      changes[change.config_key()] = std::nullopt;
    } else if (operation == ConfigOperation::kSet && change.has_config_value()) {
      changes[change.config_key()] = change.config_value();
    } else {
      return Error(Code::kInvalidAlter, "{} can only be set to a value, or reset",
                   Excerpt(change.config_key()));
    }
  }
  return changes;
}

Status Handle(Services& services, const pb::DescribeClusterConfigsRequest&,
              pb::DescribeClusterConfigsResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const auto entries, services.config.Describe());
  for (const ClusterConfig::Entry& entry : entries) {
    pb::PbDescribeConfig& out = *response.add_configs();
    out.set_config_key(entry.key);
    out.set_config_value(entry.value);
    out.set_config_source(entry.is_dynamic ? "DYNAMIC_SERVER_CONFIG" : "INITIAL_SERVER_CONFIG");
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::AlterClusterConfigsRequest& request,
              pb::AlterClusterConfigsResponse&) {
  ARROW_ASSIGN_OR_RAISE(const OptionChanges changes, OptionChangesOf(request.alter_configs()));
  return services.config.Alter(Tables::Editor(services.tables), changes);
}

}  // namespace tarn
