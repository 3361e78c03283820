#include "tarn/sql/table_options.h"

#include "tarn/base/text.h"

namespace tarn::sql {
namespace {

constexpr Option kBucketCountOption{"bucket.num", Option::Kind::kCount, "", "", 1, INT32_MAX};
constexpr Option kBucketKeyOption{"bucket.key"};
constexpr Option kAutoIncrementOption{"auto-increment.fields"};

template <typename T>
Status SetOnce(T& target, T value, std::string_view key) {
  if (target != T() && target != value)
    return Error(Code::kInvalid, "'{}' contradicts the DISTRIBUTED clause", key);
  target = std::move(value);
  return Status::OK();
}

/// Takes "fields.COLUMN.agg" and "fields.COLUMN.FUNCTION.SETTING" out of the options.
void TakeAggregates(Properties& options, Schema& schema) {
  for (Field& column : schema.columns) {
    const auto function = options.extract(fmt::format("fields.{}.agg", column.name));
    if (!function) continue;
    column.aggregate = ToLower(function.mapped());
    const std::string prefix = fmt::format("fields.{}.{}.", column.name, column.aggregate);
    for (auto at = options.lower_bound(prefix);
         at != options.end() && at->first.starts_with(prefix); at = options.erase(at)) {
      column.aggregate_parameters[at->first.substr(prefix.size())] = at->second;
    }
  }
}

}  // namespace

Status SortOptions(const Properties& options, TableDescriptor& table) {
  Properties rest = options;
  TakeAggregates(rest, table.schema);
  for (const auto& [key, value] : rest) {
    if (key == kBucketCountOption.key) {
      ARROW_RETURN_NOT_OK(kBucketCountOption.Check(value));
      ARROW_RETURN_NOT_OK(
          SetOnce(table.bucket_count, static_cast<int>(kBucketCountOption.Number(options)), key));
    } else if (key == kBucketKeyOption.key) {
      ARROW_RETURN_NOT_OK(SetOnce(table.bucket_keys, SplitList(value), key));
    } else if (key == kAutoIncrementOption.key) {
      table.schema.auto_increment = SplitList(value);
    } else {
      (key.starts_with("table.") ? table.properties : table.custom_properties)[key] = value;
    }
  }
  return Status::OK();
}

}  // namespace tarn::sql
