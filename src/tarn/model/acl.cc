#include "tarn/model/acl.h"

#include <arpa/inet.h>

#include "tarn/base/text.h"

namespace tarn {

std::string_view NameOf(Operation operation) {
  constexpr std::string_view kNames[] = {"none",   "any",  "all",   "read",    "write",
                                         "create", "drop", "alter", "describe"};
  const auto index = static_cast<size_t>(operation);
  return index < std::size(kNames) ? kNames[index] : "unknown";
}

std::string_view NameOf(Resource resource) {
  constexpr std::string_view kNames[] = {"unknown", "any", "cluster", "database", "table"};
  const auto index = static_cast<size_t>(resource);
  return kNames[index < std::size(kNames) ? index : 0];
}

bool Target::Covers(const Target& other) const {
  if (type == Resource::kCluster) return true;
  if (type == other.type) return name == other.name || name == kEveryName;
  return type == Resource::kDatabase && other.type == Resource::kTable &&
         other.name.starts_with(name + ".");
}

std::string Target::ToString() const {
  return type == Resource::kCluster ? "the cluster"
                                    : fmt::format("{} {}", NameOf(type), Excerpt(name));
}

Status AclRule::Validate() const {
  constexpr size_t kLongestName = 256;
  if (operation < Operation::kAll || operation > Operation::kDescribe)
    return Error(Code::kInvalid, "a rule cannot have the operation {}", NameOf(operation));
  const bool is_for_all = principal_type == kEveryName && principal_name == kEveryName;
  if (!is_for_all &&
      (principal_type != "User" || principal_name.empty() || !IsUtf8(principal_name) ||
       principal_name == kEveryName || principal_name.size() > kLongestName)) {
    return Error(Code::kInvalid, "a rule is for User:NAME, or for everyone as *:*, and not for {}",
                 Excerpt(principal_type + ":" + principal_name));
  }
  if (in6_addr unused{}; host != kEveryName && ::inet_pton(AF_INET, host.c_str(), &unused) != 1 &&
                         ::inet_pton(AF_INET6, host.c_str(), &unused) != 1) {
    return Error(Code::kInvalid, "a rule's host is an IP address or *, and not {}", Excerpt(host));
  }
  const std::string& name = target.name;
  if (target.type == Resource::kDatabase || target.type == Resource::kTable) {
    if (name == kEveryName) return Status::OK();
    if (target.type == Resource::kDatabase) return ValidateDatabaseName(name);
    if (const size_t dot = name.find('.'); dot != std::string::npos)
      return ValidateTablePath({name.substr(0, dot), name.substr(dot + 1)});
  }
  if (target == Target()) return Status::OK();
  return Error(Code::kInvalid,
               "a rule is about the cluster, a database or DATABASE.TABLE, not {} {}",
               NameOf(target.type), Excerpt(name));
}

bool AclRule::AppliesTo(const Principal& principal) const {
  // A listener for both kinds of address sees IPv4 as IPv6.
  return (principal_type == kEveryName || principal_name == principal.user) &&
         (host == kEveryName || host == principal.host || "::ffff:" + host == principal.host);
}

bool AclRule::Allows(Operation wanted, const Target& on) const {
  return (operation == wanted || operation == Operation::kAll || wanted == Operation::kDescribe) &&
         target.Covers(on);
}

}  // namespace tarn
