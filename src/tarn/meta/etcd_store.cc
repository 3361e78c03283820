#include "tarn/meta/etcd_store.h"

#include <thread>

#include <arrow/util/base64.h>
#include <nlohmann/json.hpp>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr std::string_view kOddAnswer = "etcd's answer is not understood";

// The gateway gives 64-bit numbers as text, and leaves out what is zero, false or empty.

int64_t EtcdNumber(const Json& object, const char* name) {
  return ParseNumber<int64_t>(object.value(name, "0")).value();
}

std::string EtcdBytes(const Json& object, const char* name) {
  const Result<std::string> bytes = arrow::util::base64_decode(object.value(name, ""));
  if (!bytes.ok()) throw std::invalid_argument(bytes.status().message());
  return *bytes;
}

/// Runs `watch` on a thread of its own, again after each end, until the result is destroyed.
std::shared_ptr<void> KeepWatching(std::function<Status(const std::atomic<bool>& stop)> watch) {
  const auto stop = std::make_shared<std::atomic<bool>>(false);
  auto run = [stop, watch = std::move(watch)] {
    constexpr Millis kPause(200);
    while (!*stop) {
      (void)Catching(Code::kStorage, kOddAnswer, [&] { return watch(*stop); });
      if (!*stop) std::this_thread::sleep_for(kPause);
    }
  };
  return std::shared_ptr<std::thread>(new std::thread(std::move(run)), [stop](std::thread* thread) {
    *stop = true;
    thread->join();
    delete thread;
  });
}

}  // namespace

std::string EtcdStore::EncodeKey(std::string_view key) const {
  return arrow::util::base64_encode(client_.settings().prefix + std::string(key));
}

Json EtcdStore::RangeOf(std::string_view prefix) const {
  // Keys are UTF-8, which has no such byte.
  return {{"key", EncodeKey(prefix)}, {"range_end", EncodeKey(std::string(prefix) + '\xff')}};
}

MetaStore::Entry EtcdStore::DecodeEntry(const Json& pair) const {
  return {EtcdBytes(pair, "key").substr(client_.settings().prefix.size()), EtcdBytes(pair, "value"),
          EtcdNumber(pair, "mod_revision")};
}

Result<Json> EtcdStore::Read(std::string_view path, const Json& request) {
  return client_.Call(path, request, EtcdClient::Retry::kSafe, client_.settings().timeout);
}

Result<std::vector<MetaStore::Entry>> EtcdStore::Range(const Json& request, int64_t* revision) {
  ARROW_ASSIGN_OR_RAISE(Json answer, Read("kv/range", request));
  return Catching(Code::kStorage, kOddAnswer, [&]() -> Result<std::vector<Entry>> {
    if (revision != nullptr) *revision = EtcdNumber(answer["header"], "revision");
    std::vector<Entry> entries;
    entries.reserve(answer["kvs"].size());
    for (const Json& pair : answer["kvs"]) entries.push_back(DecodeEntry(pair));
    return entries;
  });
}

Result<std::optional<MetaStore::Entry>> EtcdStore::Get(const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(auto entries, Range({{"key", EncodeKey(key)}}));
  if (entries.empty()) return std::nullopt;
  return std::move(entries[0]);
}

Result<std::vector<MetaStore::Entry>> EtcdStore::List(const std::string& prefix) {
  return Range(RangeOf(prefix));
}

Result<bool> EtcdStore::Commit(const Transaction& transaction) {
  Json request{{"compare", Json::array()}, {"success", Json::array()}};
  for (const auto& [key, revision] : transaction.expect) {
    request["compare"].push_back(
        {{"key", EncodeKey(key)}, {"target", "MOD"}, {"mod_revision", std::to_string(revision)}});
  }
  for (const auto& [key, value] : transaction.expect_values) {
    request["compare"].push_back({{"key", EncodeKey(key)},
                                  {"target", "VALUE"},
                                  {"value", arrow::util::base64_encode(value)}});
  }
  for (const Change& change : transaction.changes) {
    Json operation{{"key", EncodeKey(change.key)}};
    if (change.value) operation["value"] = arrow::util::base64_encode(*change.value);
    if (change.lease != 0) operation["lease"] = std::to_string(change.lease);
    request["success"].push_back(
        {{change.value ? "request_put" : "request_delete_range", std::move(operation)}});
  }
  ARROW_ASSIGN_OR_RAISE(
      const Json answer,
      client_.Call("kv/txn", request, EtcdClient::Retry::kUnsafe, client_.settings().timeout));
  return answer.value("succeeded", Json()) == true;
}

Result<int64_t> EtcdStore::CatchUp(const std::string& prefix, std::map<std::string, int64_t>& known,
                                   const Watcher& watcher) {
  int64_t revision = 0;
  ARROW_ASSIGN_OR_RAISE(const auto entries, Range(RangeOf(prefix), &revision));
  auto before = std::exchange(known, {});
  for (const Entry& entry : entries) {
    known[entry.key] = entry.revision;
    const auto old = before.extract(entry.key);
    if (!old || old.mapped() != entry.revision) watcher({entry.key, entry.value}, revision);
  }
  for (const auto& [key, old] : before) watcher({key}, revision);
  return revision;
}

EtcdStore::News EtcdStore::DecodeNews(const Json& message) const {
  News news{.follows_gap = message.contains("created")};
  for (const Json& event : message.value("events", Json::array())) {
    Entry entry = DecodeEntry(event.at("kv"));
    Change change{std::move(entry.key), std::nullopt, EtcdNumber(event["kv"], "lease")};
    if (event.value("type", "") != "DELETE") change.value = std::move(entry.value);
    news.changes.emplace_back(std::move(change), entry.revision);
  }
  return news;
}

std::shared_ptr<void> EtcdStore::Watch(const std::string& prefix, Watcher watcher) {
  std::map<std::string, int64_t> known;
  int64_t seen = CatchUp(prefix, known, [](const Change&, int64_t) {}).ValueOr(0);
  return KeepWatching([this, prefix, known, seen,
                       watcher = std::move(watcher)](const std::atomic<bool>& stop) mutable {
    if (seen == 0) ARROW_RETURN_NOT_OK(CatchUp(prefix, known, watcher).Value(&seen));
    Json request = RangeOf(prefix);
    request["start_revision"] = std::to_string(seen + 1);
    return client_.Stream("watch", {{"create_request", request}}, stop, [&](const Json& message) {
      if (message.contains("compact_revision")) seen = 0;
      const News news = DecodeNews(message);
      for (const auto& [change, revision] : news.changes) {
        known[change.key] = seen = revision;
        if (!change.value) known.erase(change.key);
        watcher(change, seen);
      }
      return !message.contains("canceled");
    });
  });
}

std::shared_ptr<void> EtcdStore::Follow(const std::string& prefix, std::function<void(News)> take) {
  return KeepWatching([this, prefix, take = std::move(take)](const std::atomic<bool>& stop) {
    const Json request{{"create_request", RangeOf(prefix)}};
    return client_.Stream("watch", request, stop, [&](const Json& message) {
      if (message.contains("canceled")) return false;
      take(DecodeNews(message));
      return true;
    });
  });
}

Result<int64_t> EtcdStore::GrantLease(Millis ttl) {
  // The timeout is short, so that an endpoint which hangs leaves time to try another.
  keep_alive_timeout_ = std::min(ttl / 3, client_.settings().timeout);
  ARROW_ASSIGN_OR_RAISE(
      const Json answer,
      Read("lease/grant", {{"TTL", std::chrono::ceil<std::chrono::seconds>(ttl).count()}}));
  return Catching(Code::kStorage, kOddAnswer,
                  [&]() -> Result<int64_t> { return EtcdNumber(answer, "ID"); });
}

Status EtcdStore::KeepAlive(int64_t lease) {
  ARROW_ASSIGN_OR_RAISE(const Json answer,
                        client_.Call("lease/keepalive", {{"ID", std::to_string(lease)}},
                                     EtcdClient::Retry::kSafe, keep_alive_timeout_));
  return Catching(Code::kStorage, kOddAnswer, [&] {
    return EtcdNumber(answer, "TTL") > 0 ? Status::OK()
                                         : Error(Code::kFenced, "the lease has ended");
  });
}

Status EtcdStore::RevokeLease(int64_t lease) {
  const Status status = Read("lease/revoke", {{"ID", std::to_string(lease)}}).status();
  return CodeOf(status) == Code::kFenced ? Status::OK() : status;
}

Result<int64_t> EtcdStore::Revision() {
  ARROW_ASSIGN_OR_RAISE(const Json answer, Read("kv/range", {{"key", EncodeKey("format")}}));
  return Catching(Code::kStorage, kOddAnswer,
                  [&]() -> Result<int64_t> { return EtcdNumber(answer["header"], "revision"); });
}

Status EtcdStore::Compact(int64_t revision) {
  const Status status = client_
                            .Call("kv/compaction", {{"revision", std::to_string(revision)}},
                                  EtcdClient::Retry::kUnsafe, client_.settings().timeout)
                            .status();
  if (status.message().find("permission denied") != std::string::npos) {
    return Error(Code::kAuthentication,
                 "etcd does not let 'cluster.etcd.user' compact its history, which will grow until "
                 "etcd is full. Give that user the role root, or run etcd with "
                 "--auto-compaction-retention and set 'cluster.etcd.compaction-interval' to 0");
  }
  return status.message().find("has been compacted") != std::string::npos ? Status::OK() : status;
}

Status EtcdStore::CheckMayCompact() {
  // etcd checks the permission first, and then refuses a revision that it has not reached.
  const Status status = Compact(INT64_MAX);
  return status.message().find("future revision") != std::string::npos ? Status::OK() : status;
}

}  // namespace tarn
