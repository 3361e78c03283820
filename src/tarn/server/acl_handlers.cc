// Access rules.

#include "tarn/rpc/acl_messages.h"
#include "tarn/server/handlers.h"

namespace tarn {

Status Handle(Services& services, const pb::CreateAclsRequest& request,
              pb::CreateAclsResponse& response) {
  ARROW_RETURN_NOT_OK(services.access.Rules());
  for (const pb::PbAclInfo& acl : request.acl()) {
    pb::PbCreateAclRespInfo& out = *response.add_results();
    *out.mutable_acl() = acl;
    SetError(out, static_cast<Permission>(acl.permission_type()) == Permission::kAllow
                      ? services.access.Add(FromMessage(acl))
                      : Error(Code::kInvalid, "a rule can only allow"));
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::ListAclsRequest& request,
              pb::ListAclsResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const auto rules, services.access.Rules());
  for (const AclRule& rule : rules) {
    if (Matches(request.acl_filter(), rule)) ToAclMessage(rule, *response.add_acl());
  }
  return Status::OK();
}

Status Handle(Services& services, const pb::DropAclsRequest& request,
              pb::DropAclsResponse& response) {
  for (const pb::PbAclFilter& filter : request.acl_filter()) {
    ARROW_ASSIGN_OR_RAISE(const auto rules, services.access.Rules());
    pb::PbDropAclsFilterResult& result = *response.add_filter_results();
    for (const AclRule& rule : rules) {
      if (!Matches(filter, rule)) continue;
      pb::PbDropAclsMatchingAcl& out = *result.add_matching_acls();
      ToAclMessage(rule, *out.mutable_acl());
      SetError(out, services.access.Remove(rule));
    }
  }
  return Status::OK();
}

}  // namespace tarn
