#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/store/request_scheduler.h"
#include "tarn/store/store_settings.h"

namespace tarn {

/// One S3 bucket or Azure container. Thread-safe. Each call sends one request, once, and notes in
/// the attempt whether a failure may pass.
///
/// A missing object is kNotFound, a taken name kAlreadyExists, and refused credentials
/// kAuthentication, with the keys to check. Any other failure is kStorage.
class BlobClient {
 public:
  struct Range {
    int64_t start;
    int64_t size;  ///< More than 0, and inside the object.
  };

  struct Info {
    int64_t size = 0;
    int64_t modified_ms = 0;
  };

  struct Page {
    std::vector<std::string> keys;
    std::string next;  ///< Empty after the last.
  };

  virtual ~BlobClient() = default;

  virtual Result<Info> Head(Attempt& attempt, const std::string& key) = 0;
  virtual Result<std::string> Read(Attempt& attempt, const std::string& key,
                                   std::optional<Range> range) = 0;
  virtual Status Put(Attempt& attempt, const std::string& key, std::string_view bytes,
                     bool if_absent) = 0;
  virtual Status Delete(Attempt& attempt, const std::string& key) = 0;
  /// Takes up to 1,000 keys, and returns those that it has deleted. Only S3 can do that.
  virtual Result<std::vector<std::string>> DeleteMany(Attempt& /*attempt*/,
                                                      std::span<const std::string> /*keys*/) {
    return std::vector<std::string>();
  }
  /// Whole keys. Unless `recursive`, those past the next '/' come once, cut after it.
  virtual Result<Page> List(Attempt& attempt, const std::string& prefix, bool recursive,
                            const std::string& page) = 0;

  /// An upload in parts, which are numbered from 1. Each returns what FinishUpload needs of it.
  virtual Result<std::string> StartUpload(Attempt& attempt, const std::string& key) = 0;
  virtual Result<std::string> PutPart(Attempt& attempt, const std::string& key,
                                      const std::string& upload, int number,
                                      std::string_view bytes) = 0;
  virtual Status FinishUpload(Attempt& attempt, const std::string& key, const std::string& upload,
                              const std::vector<std::string>& parts) = 0;
  virtual Status AbortUpload(Attempt& attempt, const std::string& key,
                             const std::string& upload) = 0;
};

// These do no I/O.
Result<std::shared_ptr<BlobClient>> MakeS3Client(const StoreSettings& settings,
                                                 const std::string& bucket);
/// `authority` is "container@account.dfs.core.windows.net".
Result<std::shared_ptr<BlobClient>> MakeAzureClient(const StoreSettings& settings,
                                                    const std::string& authority);

}  // namespace tarn
