#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tarn/base/status.h"

namespace tarn {

/// An open file. Thread-safe.
class File {
 public:
  /// What WriteBlocks aligns to.
  static constexpr size_t kBlockBytes = 4 << 10;

  virtual ~File() = default;

  /// Returns how many bytes were read, which is fewer than asked only at the end of the file.
  virtual Result<size_t> ReadAt(uint64_t position, std::span<char> out) = 0;
  /// Writes the parts one after another. After a failure, any prefix may have been written.
  virtual Status WriteAt(uint64_t position, std::span<const std::string_view> parts) = 0;
  /// As WriteAt, but past the page cache where the file system allows it. The position and each
  /// part's address and size are multiples of kBlockBytes. No WriteAt may run beside it.
  virtual Status WriteBlocks(uint64_t position, std::span<const std::string_view> parts) {
    return WriteAt(position, parts);
  }
  virtual Result<uint64_t> Size() = 0;
  virtual Status Truncate(uint64_t size) = 0;
  /// Makes the file at least this long, with zeros, and reserves the disk space for it.
  virtual Status Allocate(uint64_t size);
  /// Makes the contents durable, but not the file's name. After a failure, the bytes written
  /// since the last sync may be lost even if a later sync succeeds: write them again.
  virtual Status Sync() = 0;
  /// Advice: these bytes will be synced later, so the disk may start on them.
  virtual void StartWriting(uint64_t /*position*/, uint64_t /*size*/) {}

  Status Write(uint64_t position, std::string_view bytes) { return WriteAt(position, {&bytes, 1}); }
  /// Up to `size` bytes.
  Result<std::string> Read(uint64_t position, size_t size);
};

struct FileInfo {
  bool is_directory = false;
  uint64_t size = 0;
  /// Equal for two paths that lead to the same file.
  std::pair<uint64_t, uint64_t> identity;
};

/// The local file system, behind a seam so that tests can fail it and cut its power. Thread-safe.
///
/// A missing path is kNotFound, a taken one kAlreadyExists, and any other failure kStorage. A
/// change to a directory is durable only after SyncDirectory.
class Disk {
 public:
  enum class Mode {
    kRead,
    kUpdate,   ///< Read and write a file that exists.
    kReplace,  ///< Create the file, or empty it.
  };

  virtual ~Disk() = default;

  virtual Result<std::shared_ptr<File>> Open(const std::string& path, Mode mode) = 0;
  virtual Result<FileInfo> Stat(const std::string& path) = 0;
  /// What may still be written where `directory` is.
  virtual Result<uint64_t> FreeBytes(const std::string& directory) = 0;
  /// The names in a directory, sorted.
  virtual Result<std::vector<std::string>> List(const std::string& directory) = 0;
  virtual Status MakeDirectory(const std::string& path) = 0;
  virtual Status SyncDirectory(const std::string& path) = 0;
  /// Removes a file or an empty directory.
  virtual Status Remove(const std::string& path) = 0;
  /// Replaces `to`, in one step.
  virtual Status Rename(const std::string& from, const std::string& to) = 0;
  /// Gives a file a second name, unless that name is taken.
  virtual Status Link(const std::string& from, const std::string& to) = 0;
  /// Holds an exclusive lock until the result is destroyed or the process ends. kAlreadyExists if
  /// another holds it.
  virtual Result<std::shared_ptr<File>> Lock(const std::string& path) = 0;
};

std::unique_ptr<Disk> MakePosixDisk();

std::string ParentOf(const std::string& path);

/// Turns kNotFound into success.
Status IgnoreMissing(const Status& status);

/// Makes a directory and its missing parents, durably.
Status MakeDirectories(Disk& disk, const std::string& path);

/// Removes a file, or a directory with all that it holds. A missing path is no error.
Status RemoveTree(Disk& disk, const std::string& path);

Result<std::string> ReadFile(Disk& disk, const std::string& path);

/// Creates or empties the file, writes it and syncs its contents.
Status WriteFile(Disk& disk, const std::string& path, std::string_view bytes);

/// Durably replaces a file, so that a crash leaves the old contents or the new. One caller at a
/// time for each path.
Status ReplaceFile(Disk& disk, const std::string& path, std::string_view bytes);

}  // namespace tarn
