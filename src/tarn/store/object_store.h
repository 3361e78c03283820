#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>

#include "tarn/base/status.h"

namespace tarn {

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

  /// Creates or replaces an object, in one step.
  virtual Status Put(const std::string& uri, std::string_view bytes) = 0;
  /// Creates an object in one step, or fails with kAlreadyExists.
  virtual Status PutIfAbsent(const std::string& uri, std::string_view bytes) = 0;
  /// Streams an object under a name that nobody else knows. It is whole once Close succeeds.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) = 0;

  /// The names directly under `directory` that start with `prefix`. None if it is missing.
  virtual Result<std::vector<std::string>> List(const std::string& directory,
                                                std::string_view prefix) = 0;
  /// A missing object is no error.
  virtual Status Delete(const std::string& uri) = 0;
  /// Deletes all that lies under `directory`, in no order.
  virtual Status DeleteAll(const std::string& directory) = 0;
};

}  // namespace tarn
