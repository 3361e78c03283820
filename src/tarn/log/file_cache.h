#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "tarn/base/mutex.h"
#include "tarn/log/file_format.h"
#include "tarn/store/disk.h"

namespace tarn {

/// Whether a file failed to open for a reason that will not pass.
inline bool IsMissingOrDamaged(const Status& status) {
  return CodeOf(status) == Code::kNotFound || CodeOf(status) == Code::kCorrupt;
}

/// Keeps the most recently used segment and index files open, so that the number of buckets does
/// not set the number of descriptors. Thread-safe.
class FileCache {
 public:
  FileCache(Disk& disk, size_t capacity) : disk_(disk), capacity_(capacity) {}

  /// Checks the header when the file is really opened.
  Result<std::shared_ptr<File>> Open(const std::string& path, const FileFormat& format);
  /// As Open, but a damaged header is written again.
  Result<std::shared_ptr<File>> OpenMending(const std::string& path, const FileFormat& format);
  /// Replaces the file with one that holds a header, making its directory if need be. No sync.
  Result<std::shared_ptr<File>> Create(const std::string& path, const FileFormat& format);
  /// Removes a file, or a directory with its files.
  Status Remove(const std::string& path);
  Status Rename(const std::string& from, const std::string& to);

 private:
  using Entry = std::pair<std::string, std::shared_ptr<File>>;

  /// Closes the files whose paths start so.
  void Forget(const std::string& path);
  void Insert(const std::string& path, std::shared_ptr<File> file);

  Disk& disk_;
  const size_t capacity_;
  Mutex mutex_;
  std::list<Entry> recent_ GUARDED_BY(mutex_);  ///< Newest first.
  std::map<std::string, std::list<Entry>::iterator> by_path_ GUARDED_BY(mutex_);
};

}  // namespace tarn
