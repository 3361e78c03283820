#include "tarn/sql/paimon_ddl.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_options.h"

namespace tarn::sql {
namespace {

std::string Prefixed(std::string_view key) {
  return fmt::format("{}{}", paimon_option::kPrefix, key);
}

/// Returns the keys that were bare.
Result<std::vector<std::string>> AddPrefixes(Properties& options,
                                             bool (*is_meant)(std::string_view)) {
  std::vector<std::string> bare;
  for (const auto& [key, value] : options) {
    if (is_meant(key)) bare.push_back(key);
  }
  for (const std::string& key : bare) {
    if (!options.emplace(Prefixed(key), options.extract(key).mapped()).second)
      return Error(Code::kInvalid, "'{}' and '{}' are one option; give it once", key,
                   Prefixed(key));
  }
  return bare;
}

/// A stream that is given no buckets gets the lake's, so that it keeps the same order.
void InheritLakeBuckets(TableDescriptor& table) {
  const Properties options = paimon_option::Of(table).ValueOr({});
  const int64_t buckets = paimon_option::kBucket.Number(options);
  if (buckets <= 0 || table.bucket_count != 0 || !table.bucket_keys.empty()) return;
  const std::vector<std::string> key = SplitList(paimon_option::kBucketKey.Text(options));
  // The server gives a better error for a key that is wrong. It also leaves to the lake the
  // partition keys that the stream cannot have, so those are no obstacle.
  TableDescriptor followed{.schema = table.schema, .partition_keys = table.partition_keys};
  if (const auto& primary = table.schema.primary_key; !primary.empty()) {
    std::erase_if(followed.partition_keys,
                  [&](const std::string& name) { return std::ranges::count(primary, name) == 0; });
  }
  followed.bucket_keys = key;
  followed.properties = table.properties;
  if (!ValidateDescriptor(followed).ok()) return;
  table.bucket_count = static_cast<int>(buckets);
  table.bucket_keys = key;
}

}  // namespace

Result<std::string> TakePaimonDdl(TableDescriptor& table, std::string_view cluster_format) {
  using namespace table_option;
  ARROW_ASSIGN_OR_RAISE(const auto bare,
                        AddPrefixes(table.custom_properties, paimon_option::IsKnown));
  const std::string format = kLakeFormat.IsSet(table.properties)
                                 ? kLakeFormat.Text(table.properties)
                                 : std::string(cluster_format);
  if (format == "paimon" || paimon_option::AreGiven(table))
    ARROW_RETURN_NOT_OK(AddPrefixes(table.custom_properties, paimon_option::IsOfAFamily));
  if (bare.empty()) return std::string();
  InheritLakeBuckets(table);
  const bool turns_on = table.properties.emplace(kLakeEnabled.key, "true").second;
  return fmt::format("{}, with '{}' as '{}'", turns_on ? ", tiered to Paimon" : "", bare[0],
                     Prefixed(bare[0]));
}

OptionChanges WithPaimonPrefix(const OptionChanges& changes, const TableDescriptor& table) {
  const bool is_paimon = table_option::kLakeFormat.Text(table.properties) == "paimon" ||
                         paimon_option::AreGiven(table) ||
                         std::ranges::any_of(changes, [](const auto& change) {
                           return paimon_option::IsKnown(change.first);
                         });
  OptionChanges prefixed;
  for (const auto& [key, value] : changes) {
    // One that a client stored with no prefix can still be reset.
    const bool resets_bare = !value && table.custom_properties.contains(key);
    prefixed[is_paimon && !resets_bare && paimon_option::IsOfAFamily(key) ? Prefixed(key) : key] =
        value;
  }
  return prefixed;
}

}  // namespace tarn::sql
