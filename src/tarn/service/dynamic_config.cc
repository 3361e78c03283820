#include "tarn/service/dynamic_config.h"

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr char kSettingPrefix[] = "config/";
constexpr char kLastFormatKey[] = "lake-format";

bool IsSameSetting(std::string_view a, std::string_view b) {
  return IsLakeKey(a) == IsLakeKey(b) && IsPaimonKey(a) == IsPaimonKey(b) &&
         CanonicalStoreKey(StorePartOf(a)) == CanonicalStoreKey(StorePartOf(b));
}

/// Whether it was there, in any spelling.
bool EraseSetting(Properties& values, std::string_view key) {
  const auto is_same = [&](const auto& entry) { return IsSameSetting(entry.first, key); };
  return std::erase_if(values, is_same) > 0;
}

}  // namespace

Status DynamicConfig::Load() {
  const MutexLock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const Properties dynamic, StoredIn(meta_));
  const Status status = Apply(dynamic, {});
  return dynamic.empty() ? status : WithContext(status, "with the settings of `tarn config set`");
}

Status DynamicConfig::Reload() {
  const MutexLock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(Properties dynamic, StoredIn(meta_));
  if (dynamic == applied_) return Status::OK();
  auto config = LakeConfig::From(Effective(initial_, dynamic));
  // To fail would stop all DDL, and with it the way to take the change back.
  if (config.ok()) {
    lakes_.Configure(*std::move(config));
  } else {
    LogWarning(
        "this node keeps its lake settings, as its file does not go with those of `tarn "
        "config set`: {}",
        config.status().message());
  }
  applied_ = std::move(dynamic);
  return Status::OK();
}

Status DynamicConfig::Alter(const Tables::DdlTransaction& ddl, const OptionChanges& changes) {
  ARROW_RETURN_NOT_OK(ddl.status());
  const MutexLock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const Properties before, StoredIn(meta_));
  Properties after = before;
  for (const auto& [key, value] : changes) {
    if (!IsLakeKey(key))
      return Error(Code::kInvalidConfig,
                   "only 'datalake.*' keys can change while the server runs, not {}", Excerpt(key));
    const bool was_set = EraseSetting(after, key);
    if (value) after[key] = *value;
    if (!value && !was_set)
      return Error(Code::kInvalidConfig,
                   "{} was not set while the server ran, so it cannot be unset", Excerpt(key));
  }
  if (initial_.contains("cluster.etcd.endpoints")) ARROW_RETURN_NOT_OK(CheckFitsCluster(after));
  MetaStore::Transaction change;
  for (const auto& [key, value] : before) {
    if (!after.contains(key)) change.changes.push_back({kSettingPrefix + key, std::nullopt});
  }
  for (const auto& [key, value] : after) change.changes.push_back({kSettingPrefix + key, value});
  return Apply(after, std::move(change));
}

Result<std::vector<Setting>> DynamicConfig::Describe() {
  ARROW_ASSIGN_OR_RAISE(const Properties dynamic, StoredIn(meta_));
  std::vector<Setting> entries;
  for (const auto& [key, value] : Effective(initial_, dynamic))
    entries.push_back({key, IsSecretSetting(key, value) ? "******" : value, dynamic.contains(key)});
  return entries;
}

std::string DynamicConfig::LakeFormat() {
  const MutexLock lock(mutex_);
  return lake_format_;
}

Result<Properties> DynamicConfig::StoredIn(MetaStore& meta) {
  ARROW_ASSIGN_OR_RAISE(const auto entries, meta.List(kSettingPrefix));
  Properties values;
  for (const MetaStore::Entry& entry : entries)
    values[entry.key.substr(std::string_view(kSettingPrefix).size())] = entry.value;
  return values;
}

Properties DynamicConfig::Effective(Properties initial, const Properties& dynamic) {
  for (const auto& [key, value] : dynamic) EraseSetting(initial, key);
  initial.insert(dynamic.begin(), dynamic.end());
  return initial;
}

Status DynamicConfig::Apply(const Properties& dynamic, MetaStore::Transaction change) {
  ARROW_ASSIGN_OR_RAISE(LakeConfig config, LakeConfig::From(Effective(initial_, dynamic)));
  ARROW_ASSIGN_OR_RAISE(const auto last, meta_.Get(kLastFormatKey));
  if (!config.format.empty() && (!last || last->value != config.format)) {
    ARROW_ASSIGN_OR_RAISE(const auto tables, catalog_.ListTables());
    for (const TableRecord& table : tables) {
      if (last && table_option::kLakeFormat.Text(table.info.descriptor.properties) == last->value) {
        return Error(Code::kInvalidConfig,
                     "'{}' cannot change from {} to {}, as the table {} is bound to it",
                     lake_option::kFormat.key, last->value, config.format,
                     table.info.path.ToString());
      }
    }
    change.changes.push_back({kLastFormatKey, config.format});
  }
  if (!change.changes.empty()) ARROW_RETURN_NOT_OK(meta_.Commit(change));
  lake_format_ = config.format;
  lakes_.Configure(std::move(config));
  applied_ = dynamic;
  return Status::OK();
}

}  // namespace tarn
