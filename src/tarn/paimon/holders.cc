#include "tarn/paimon/holders.h"

#include <algorithm>
#include <chrono>

#include <nlohmann/json.hpp>

#include "tarn/lake/files/metadata_numbers.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_json.h"
#include "tarn/store/modified_time.h"

namespace tarn::paimon {
namespace {

/// Gives `visit` each file KIND/KIND-NAME, which may throw.
Status ForEachHolder(const Folder& folder, std::string_view kind,
                     const std::function<Status(const std::string& uri, const Json&)>& visit) {
  const std::string directory = fmt::format("{}/{}", folder.location, kind);
  ARROW_ASSIGN_OR_RAISE(const auto names,
                        folder.deps.store.List(directory, fmt::format("{}-", kind)));
  for (const std::string& name : names) {
    const std::string uri = fmt::format("{}/{}", directory, name);
    ARROW_ASSIGN_OR_RAISE(const std::string text, folder.deps.store.Get(uri));
    ARROW_ASSIGN_OR_RAISE(const Json holder, ParseJson(text, Code::kCorrupt, uri));
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, uri, [&] { return visit(uri, holder); }));
  }
  return Status::OK();
}

/// A tag has its time as a list from the year down, by a clock in an unknown zone. This is the
/// latest that it can mean.
int64_t LatestMeaningMs(const Json& local_time) {
  using namespace std::chrono;
  const auto part = [&](size_t i, int64_t most) {
    return static_cast<int>(InRange(local_time.at(i), 0, most, "tagCreateTime"));
  };
  const sys_days date = year(part(0, 9999)) / part(1, 12) / part(2, 31);
  return (date.time_since_epoch() + hours(part(3, 23) + 12) + minutes(part(4, 59) + 1)) / 1ms;
}

}  // namespace

Result<Consumers> ReadConsumers(const Definition& table) {
  const Option& lifetime = paimon_option::kConsumerTime;
  const Dependencies& deps = table.folder.deps;
  Consumers consumers;
  const auto note = [&](const std::string& uri, const Json& consumer) -> Status {
    if (lifetime.IsSet(table.options)) {
      ARROW_RETURN_NOT_OK(lifetime.Check(lifetime.Text(table.options)));
      ARROW_ASSIGN_OR_RAISE(const int64_t written_ms, ModifiedMs(deps.store, uri));
      if (deps.clock.NowMs() - written_ms > lifetime.Number(table.options)) {
        consumers.expired.push_back(uri);
        return Status::OK();
      }
    }
    consumers.first_unread =
        std::min(consumers.first_unread, consumer.at("nextSnapshot").get<int64_t>());
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ForEachHolder(table.folder, "consumer", note));
  return consumers;
}

Result<Tags> ReadTags(const Folder& folder) {
  Tags tags;
  const auto note = [&](const std::string& uri, const Json& tag) -> Status {
    const Json seconds = tag.value("tagTimeRetained", Json());
    if (!seconds.is_number()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(int64_t made_ms, ModifiedMs(folder.deps.store, uri));
    // The file may be a copy, and younger than the tag.
    if (const Json made = tag.value("tagCreateTime", Json()); made.is_array())
      made_ms = std::min(made_ms, LatestMeaningMs(made));
    const double ends_ms = static_cast<double>(made_ms) + 1000 * seconds.get<double>();
    if (static_cast<double>(folder.deps.clock.NowMs()) > ends_ms) {
      tags.expired.push_back(uri);
    } else if (ends_ms < 1e18) {
      tags.next_expiry_ms = std::min(tags.next_expiry_ms, static_cast<int64_t>(ends_ms) + 1);
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ForEachHolder(folder, "tag", note));
  return tags;
}

}  // namespace tarn::paimon
