#include "tarn/meta/producer_offsets.h"

#include <algorithm>

#include <nlohmann/json.hpp>
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

constexpr char kProducerPrefix[] = "producer/";

Result<ProducerOffsets::Record> DecodeProducer(const MetaStore::Entry& entry) {
  return Catching(Code::kCorrupt, entry.key, [&] {
    const Json json = Json::parse(entry.value);
    ProducerOffsets::Record record{json.at("expires")};
    for (const Json& item : json.at("offsets"))
      record.offsets[{item.at(0), {item.at(1), item.at(2)}}] = item.at(3);
    return Result<ProducerOffsets::Record>(std::move(record));
  });
}

}  // namespace

Result<bool> ProducerOffsets::Register(const std::string& producer,
                                       const std::map<BucketKey, Offset>& offsets, Millis ttl) {
  constexpr Millis kLongest = std::chrono::years(100);
  const int64_t now = clock_.NowMs();
  ARROW_ASSIGN_OR_RAISE(const auto entries, store_.List(kProducerPrefix));
  for (const MetaStore::Entry& entry : entries) {
    ARROW_ASSIGN_OR_RAISE(const Record record, DecodeProducer(entry));
    if (record.expires_ms <= now)
      ARROW_RETURN_NOT_OK(store_.Commit({{{entry.key, entry.revision}}, {{entry.key}}}));
  }
  Json json{{"expires", now + std::clamp(ttl, Millis(0), kLongest).count()},
            {"offsets", Json::array()}};
  for (const auto& [bucket, offset] : offsets)
    json["offsets"].push_back({bucket.table, bucket.id.partition, bucket.id.bucket, offset});
  const std::string key = kProducerPrefix + producer;
  return store_.Commit({{{key, 0}}, {{key, DumpJson(json)}}});
}

Result<std::optional<ProducerOffsets::Record>> ProducerOffsets::Find(const std::string& producer) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, store_.Get(kProducerPrefix + producer));
  if (!entry) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(Record record, DecodeProducer(*entry));
  if (record.expires_ms <= clock_.NowMs()) return std::nullopt;
  return record;
}

Status ProducerOffsets::Delete(const std::string& producer) {
  return store_.Apply({kProducerPrefix + producer});
}

}  // namespace tarn
