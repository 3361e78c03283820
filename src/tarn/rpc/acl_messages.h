#pragma once

#include "tarn/model/acl.h"
#include "tarn/rpc/fluss.pb.h"

namespace tarn {

/// PbAclInfo.permission_type. The protocol has no rule that denies.
enum class Permission { kAny = 1, kAllow };

inline AclRule FromMessage(const pb::PbAclInfo& acl) {
  return {{static_cast<Resource>(acl.resource_type()), acl.resource_name()},
          acl.principal_type(),
          acl.principal_name(),
          acl.host(),
          static_cast<Operation>(acl.operation_type())};
}

/// For a PbAclInfo, or for a PbAclFilter that matches this rule alone.
template <typename Acl>
void ToAclMessage(const AclRule& rule, Acl& out) {
  out.set_resource_type(static_cast<int32_t>(rule.target.type));
  out.set_resource_name(rule.target.name);
  out.set_principal_type(rule.principal_type);
  out.set_principal_name(rule.principal_name);
  out.set_host(rule.host);
  out.set_operation_type(static_cast<int32_t>(rule.operation));
  out.set_permission_type(static_cast<int32_t>(Permission::kAllow));
}

/// What a filter leaves out matches everything. '*' matches only itself.
inline bool Matches(const pb::PbAclFilter& filter, const AclRule& rule) {
  const auto type = static_cast<Resource>(filter.resource_type());
  const auto operation = static_cast<Operation>(filter.operation_type());
  const auto permission = static_cast<Permission>(filter.permission_type());
  return (type == Resource::kAny || type == rule.target.type) &&
         (!filter.has_resource_name() || filter.resource_name() == rule.target.name) &&
         (!filter.has_principal_type() || filter.principal_type() == rule.principal_type) &&
         (!filter.has_principal_name() || filter.principal_name() == rule.principal_name) &&
         (!filter.has_host() || filter.host() == rule.host) &&
         (operation == Operation::kAny || operation == rule.operation) &&
         (permission == Permission::kAny || permission == Permission::kAllow);
}

}  // namespace tarn
