#include "tarn/store/routed_store.h"

#include <algorithm>
#include <map>
#include <set>

#include "tarn/base/text.h"
#include "tarn/store/blob_clients.h"
#include "tarn/store/blob_streams.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/disk.h"
#include "tarn/store/immutable_objects.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace {

class RoutedStore final : public ObjectStore {
 public:
  RoutedStore(ObjectStore& local, SettingsSource settings)
      : local_(local), clients_(std::move(settings)) {}

  Result<std::string> Get(const std::string& uri) override {
    return IsRemoteUri(uri) ? clients_.Read(uri, {}) : local_.Get(uri);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) override {
    if (!IsRemoteUri(uri)) return local_.OpenForRead(uri);
    ARROW_ASSIGN_OR_RAISE(const BlobClient::Info info, clients_.Head(uri));
    return MakeBlobReader(clients_, uri, info.size);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenWithSize(const std::string& uri,
                                                                    int64_t size) override {
    if (!IsRemoteUri(uri)) return local_.OpenForRead(uri);
    return MakeBlobReader(clients_, uri, size);
  }

  Status Put(const std::string& uri, std::string_view bytes) override {
    return IsRemoteUri(uri) ? clients_.Put(uri, bytes, false) : local_.Put(uri, bytes);
  }

  Status PutIfAbsent(const std::string& uri, std::string_view bytes) override {
    if (!IsRemoteUri(uri)) return local_.PutIfAbsent(uri, bytes);
    ARROW_ASSIGN_OR_RAISE(const StoreSettings settings, clients_.Settings());
    if (settings.single_writer) {
      const Status found = clients_.Head(uri).status();
      if (CodeOf(found) == Code::kNotFound) return clients_.Put(uri, bytes, false);
      return found.ok() ? Error(Code::kAlreadyExists, "{} exists", uri) : found;
    }
    Status put = clients_.Put(uri, bytes, true);
    if (CodeOf(put) != Code::kAlreadyExists) return put;
    // A put whose answer was lost is sent again, and then runs into its own object.
    const auto there = clients_.Read(uri, {});
    if (!there.ok()) return MakeError(Code::kStorage, there.status().message());
    return *there == bytes ? Status::OK() : put;
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) override {
    if (!IsRemoteUri(uri)) return local_.OpenForWrite(uri);
    return MakeBlobWriter(clients_, uri);
  }

  Result<std::vector<std::string>> List(const std::string& directory,
                                        std::string_view prefix) override {
    if (!IsRemoteUri(directory)) return local_.List(directory, prefix);
    ARROW_ASSIGN_OR_RAISE(auto names, ListRemote(directory, prefix, false));
    for (std::string& name : names) name.resize(std::min(name.find('/'), name.size()));
    std::erase(names, "");
    std::ranges::sort(names);
    // A name may be both an object's and a folder's.
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  Result<std::vector<std::string>> ListTree(const std::string& directory) override {
    if (!IsRemoteUri(directory)) return local_.ListTree(directory);
    ARROW_ASSIGN_OR_RAISE(auto paths, ListRemote(directory, "", true));
    std::erase(paths, "");
    std::ranges::sort(paths);
    return paths;
  }

  Status Delete(const std::string& uri) override {
    if (!IsRemoteUri(uri)) return local_.Delete(uri);
    ForgetImmutable(uri);
    return IgnoreMissing(clients_.Do(uri, "delete", [](const BlobCall& call) {
      return call.client.Delete(call.attempt, call.key);
    }));
  }

  Status DeleteMany(std::span<const std::string> uris) override {
    constexpr size_t kKeysInRequest = 1000;
    std::map<std::string, std::vector<std::string>> keys_by_bucket;
    for (const std::string& uri : uris) {
      if (auto remote = RemoteUri::Parse(uri)) {
        ForgetImmutable(uri);
        std::string bucket = uri.substr(0, uri.size() - remote->key.size());
        keys_by_bucket[std::move(bucket)].push_back(std::move(remote->key));
      } else {
        ARROW_RETURN_NOT_OK(local_.Delete(uri));
      }
    }
    for (const auto& entry : keys_by_bucket) {
      const std::span<const std::string> keys = entry.second;
      const auto delete_some = [&](size_t i) {
        const auto rest = keys.subspan(i * kKeysInRequest);
        return DeleteKeys(entry.first, rest.first(std::min(rest.size(), kKeysInRequest)));
      };
      // S3 counts each key of such a request against its limit of 3,500 writes a second.
      ARROW_RETURN_NOT_OK(ForEachAtOnce(
          entry.first, (keys.size() + kKeysInRequest - 1) / kKeysInRequest, delete_some, 2));
    }
    return Status::OK();
  }

  Status DeleteAll(const std::string& directory) override {
    if (!IsRemoteUri(directory)) return local_.DeleteAll(directory);
    ARROW_ASSIGN_OR_RAISE(const auto paths, ListRemote(directory, "", true));
    // In a hierarchical account a directory is a blob, which goes after what it holds.
    std::map<ptrdiff_t, std::vector<std::string>, std::greater<>> by_depth;
    for (const std::string& path : paths)
      by_depth[std::ranges::count(path, '/')].push_back(fmt::format("{}/{}", directory, path));
    for (const auto& [depth, uris] : by_depth) ARROW_RETURN_NOT_OK(DeleteMany(uris));
    return Status::OK();
  }

 private:
  /// What follows `directory` and its '/' in each key.
  Result<std::vector<std::string>> ListRemote(const std::string& directory, std::string_view prefix,
                                              bool recursive) {
    std::vector<std::string> paths;
    std::string next;
    const auto list_page = [&](const BlobCall& call) -> Status {
      ARROW_ASSIGN_OR_RAISE(
          BlobClient::Page page,
          call.client.List(call.attempt, call.key + std::string(prefix), recursive, next));
      for (const std::string& key : page.keys) {
        if (key.starts_with(call.key)) paths.push_back(key.substr(call.key.size()));
      }
      next = std::move(page.next);
      return Status::OK();
    };
    do {
      ARROW_RETURN_NOT_OK(clients_.Do(directory + "/", "list", list_page));
    } while (!next.empty());
    return paths;
  }

  /// `bucket` is a URI with a '/' at its end. What one request does not delete goes one by one,
  /// which every store can do, and which gives each failure its cause.
  Status DeleteKeys(const std::string& bucket, std::span<const std::string> keys) {
    std::set<std::string_view> left(keys.begin(), keys.end());
    if (keys.size() > 1 && bucket.starts_with("s3")) {
      ARROW_ASSIGN_OR_RAISE(
          const auto deleted,
          clients_.Get<std::vector<std::string>>(bucket, "delete", [&](const BlobCall& call) {
            return call.client.DeleteMany(call.attempt, keys);
          }));
      for (const std::string& key : deleted) left.erase(key);
    }
    const std::vector<std::string> rest(left.begin(), left.end());
    return ForEachAtOnce(bucket, rest.size(), [&](size_t i) { return Delete(bucket + rest[i]); });
  }

  ObjectStore& local_;
  BlobClients clients_;
};

}  // namespace

std::unique_ptr<ObjectStore> MakeRoutedStore(ObjectStore& local, SettingsSource settings) {
  return std::make_unique<RoutedStore>(local, std::move(settings));
}

Result<std::string> NormalizedUri(std::string_view uri) {
  while (uri.size() > 1 && uri.ends_with('/')) uri.remove_suffix(1);
  if (const auto remote = RemoteUri::Parse(uri)) {
    const bool is_whole = !remote->authority.empty() &&
                          remote->is_s3 == (remote->authority.find('@') == std::string::npos);
    if (is_whole && uri.find_first_of("?#") == std::string_view::npos) return std::string(uri);
    return Error(
        Code::kInvalidConfig, "the URI must read {}",
        remote->is_s3 ? "s3://BUCKET/PATH" : "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH");
  }
  if (const auto path = LocalPathOf(uri); path.ok()) return "file://" + *path;
  return Error(
      Code::kInvalidConfig,
      "{} is not supported; use s3://, s3a://, abfs://, abfss://, file:// or an absolute path",
      Excerpt(uri.substr(0, uri.find(':'))));
}

Status CheckPutIfAbsent(ObjectStore& store, const std::string& directory, Random& random) {
  const std::string uri = fmt::format("{}/.tarn-probe-{}", directory, random.NextUuid());
  ARROW_RETURN_NOT_OK(store.Put(uri, "first"));
  const Status second = store.PutIfAbsent(uri, "second");
  (void)store.Delete(uri);
  if (CodeOf(second) == Code::kAlreadyExists) return Status::OK();
  if (CodeOf(second) != Code::kUnsupportedVersion) ARROW_RETURN_NOT_OK(second);
  return Error(
      Code::kInvalidConfig,
      "the store at {} has no conditional put, so one writer's commit could replace another's. If "
      "only this server commits there, set 'datalake.iceberg.single-writer' or "
      "'datalake.paimon.single-writer' to true",
      directory);
}

}  // namespace tarn
