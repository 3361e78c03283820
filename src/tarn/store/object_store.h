#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>

#include "tarn/base/status.h"

namespace tarn {

/// Whether the URI is of S3 or Azure, where every request takes long, and not of the local disk.
bool IsRemoteUri(std::string_view uri);

/// Whole, immutable objects named by URI: what a lake is kept in. Thread-safe.
///
/// A write is durable when it returns. A missing object is kNotFound. After any failure other than
/// kAlreadyExists, the write may or may not have taken effect.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual Result<std::string> Get(const std::string& uri) = 0;
  /// For ranged reads.
  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) = 0;
  /// Likewise, without the request that finds the size. Only a read shows that it is missing.
  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenWithSize(const std::string& uri,
                                                                            int64_t /*size*/) {
    return OpenForRead(uri);
  }

  /// Creates or replaces an object, in one step.
  virtual Status Put(const std::string& uri, std::string_view bytes) = 0;
  /// Creates an object in one step, or fails with kAlreadyExists.
  virtual Status PutIfAbsent(const std::string& uri, std::string_view bytes) = 0;
  /// Streams an object under a name that nobody else knows. It is whole once Close succeeds.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) = 0;

  /// The names directly under `directory` that start with `prefix`. None if it is missing.
  virtual Result<std::vector<std::string>> List(const std::string& directory,
                                                std::string_view prefix) = 0;
  /// The paths from `directory` of all objects under it, in order. An empty folder of a disk comes
  /// with a '/' after it. A remote store gives 1,000 for each request.
  virtual Result<std::vector<std::string>> ListTree(const std::string& directory) = 0;
  /// A missing object is no error.
  virtual Status Delete(const std::string& uri) = 0;
  /// Likewise, in no order, and with as few requests as the store allows.
  virtual Status DeleteMany(std::span<const std::string> uris) {
    for (const std::string& uri : uris) ARROW_RETURN_NOT_OK(Delete(uri));
    return Status::OK();
  }
  /// Deletes all that lies under `directory`, in no order.
  virtual Status DeleteAll(const std::string& directory) = 0;
};

}  // namespace tarn
