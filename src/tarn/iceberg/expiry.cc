#include "tarn/iceberg/expiry.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"

namespace tarn::iceberg {
namespace {

/// One of Iceberg's own rules of retention, as a ref or else the table sets it.
std::optional<int64_t> RetentionRule(const Json& metadata, const Json& ref,
                                     const std::string& name) {
  if (ref.contains(name) && !ref[name].is_null()) return ref[name].get<int64_t>();
  return ParseNumber<int64_t>(metadata.at("properties").value("history.expire." + name, ""));
}

}  // namespace

bool MayDeleteFiles(const Json& metadata) {
  return EqualsIgnoreCase(metadata.at("properties").value("gc.enabled", "true"), "true");
}

std::optional<Json> WithoutExpiredRefs(const Json& metadata, int64_t now_ms) {
  std::optional<Json> next;
  const Json refs = metadata.value("refs", Json::object());
  for (const auto& [name, ref] : refs.items()) {
    const auto age_ms = RetentionRule(metadata, ref, "max-ref-age-ms");
    const Json* snapshot = FindSnapshot(metadata, ref.at("snapshot-id"));
    if (name == "main" || !age_ms || *age_ms <= 0 || snapshot == nullptr ||
        now_ms - snapshot->at("timestamp-ms").get<int64_t>() <= *age_ms)
      continue;
    if (!next) next.emplace(metadata);
    next->at("refs").erase(name);
  }
  return next;
}

std::set<int64_t> SnapshotsToExpire(const Json& metadata, const Properties& options,
                                    std::set<int64_t> kept, int64_t now_ms) {
  constexpr int64_t kIcebergAgeMs = int64_t{5} * 86'400'000;
  const int64_t own_age_ms = table_option::kSnapshotTime.Number(options);
  std::set<int64_t> judged;
  const auto keep_of_branch = [&](const std::vector<const Json*>& ancestry, const Json& ref,
                                  bool is_main) {
    int64_t count = RetentionRule(metadata, ref, "min-snapshots-to-keep").value_or(1);
    const int64_t age_ms = std::max(
        own_age_ms,
        RetentionRule(metadata, ref, "max-snapshot-age-ms").value_or(is_main ? 0 : kIcebergAgeMs));
    if (is_main) count = std::max(count, table_option::kSnapshotCount.Number(options));
    bool needs_offsets = is_main;
    // A reader may have begun just before the next snapshot came, so age counts from then.
    int64_t replaced_ms = now_ms;
    for (const Json* snapshot : ancestry) {
      const int64_t id = *judged.insert(snapshot->at("snapshot-id").get<int64_t>()).first;
      if (count-- > 0 || needs_offsets || now_ms - replaced_ms < age_ms) kept.insert(id);
      needs_offsets = needs_offsets && !HasOffsets(*snapshot);
      replaced_ms = snapshot->at("timestamp-ms");
    }
  };
  const Json refs = metadata.value("refs", Json::object());
  keep_of_branch(MainAncestry(metadata), refs.contains("main") ? refs["main"] : Json(), true);
  for (const auto& [name, ref] : refs.items()) {
    const int64_t id = *kept.insert(ref.at("snapshot-id").get<int64_t>()).first;
    if (name != "main" && ref.at("type") == "branch")
      keep_of_branch(AncestryOf(metadata, id), ref, false);
  }

  // On no branch: rolled back, cut off by an earlier expiry, or staged by another engine.
  const int64_t staged_age_ms = std::max(
      own_age_ms, RetentionRule(metadata, Json(), "max-snapshot-age-ms").value_or(kIcebergAgeMs));
  std::set<int64_t> expired;
  for (const Json& snapshot : SnapshotsOf(metadata)) {
    const int64_t id = snapshot.at("snapshot-id");
    const int64_t age_ms = now_ms - snapshot.at("timestamp-ms").get<int64_t>();
    if (!kept.contains(id) &&
        (judged.contains(id) || age_ms >= (HasOffsets(snapshot) ? own_age_ms : staged_age_ms)))
      expired.insert(id);
  }
  return expired;
}

Json WithoutSnapshots(Json metadata, const std::set<int64_t>& ids, int64_t now_ms) {
  const auto is_gone = [&](const Json& item) { return ids.contains(item.at("snapshot-id")); };
  for (const char* list : {"snapshots", "statistics", "partition-statistics"}) {
    if (metadata.contains(list) && metadata[list].is_array())
      std::erase_if(metadata[list].get_ref<Json::array_t&>(), is_gone);
  }
  // With a gap in the log, a query as of that time would get an earlier snapshot.
  if (metadata.contains("snapshot-log")) {
    auto& log = metadata["snapshot-log"].get_ref<Json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_gone).base());
  }
  metadata["last-updated-ms"] = std::max(now_ms, metadata.at("last-updated-ms").get<int64_t>());
  return metadata;
}

}  // namespace tarn::iceberg
