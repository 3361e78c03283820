#include "tarn/rocks/disk_file_system.h"

#include <rocksdb/file_system.h>

namespace tarn {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

IOStatus ToRocks(const Status& status) {
  if (status.ok()) return IOStatus::OK();
  if (CodeOf(status) == Code::kNotFound) return IOStatus::PathNotFound(status.message());
  IOStatus error = IOStatus::IOError(status.message());
  // RocksDB then writes a failed table file again, instead of refusing all writes until a restart.
  error.SetRetryable(true);
  return error;
}

IOStatus ReadInto(File& file, uint64_t position, size_t size, Slice* result, char* scratch) {
  const auto read = file.ReadAt(position, {scratch, size});
  *result = Slice(scratch, read.ValueOr(0));
  return ToRocks(read.status());
}

class SequentialReader final : public rocksdb::FSSequentialFile {
 public:
  explicit SequentialReader(std::shared_ptr<File> file) : file_(std::move(file)) {}

  IOStatus Read(size_t size, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) override {
    IOStatus status = ReadInto(*file_, position_, size, result, scratch);
    position_ += result->size();
    return status;
  }

  IOStatus Skip(uint64_t size) override {
    position_ += size;
    return IOStatus::OK();
  }

 private:
  const std::shared_ptr<File> file_;
  uint64_t position_ = 0;
};

class RandomReader final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomReader(std::shared_ptr<File> file) : file_(std::move(file)) {}

  IOStatus Read(uint64_t position, size_t size, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) const override {
    return ReadInto(*file_, position, size, result, scratch);
  }

  IOStatus GetFileSize(uint64_t* size) override { return ToRocks(file_->Size().Value(size)); }

 private:
  const std::shared_ptr<File> file_;
};

class Appender final : public rocksdb::FSWritableFile {
 public:
  explicit Appender(std::shared_ptr<File> file) : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& bytes, const IOOptions&, IODebugContext*) override {
    const Status status = file_->Write(size_, bytes.ToStringView());
    if (status.ok()) size_ += bytes.size();
    return ToRocks(status);
  }

  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return ToRocks(file_->Sync()); }
  uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return size_; }

 private:
  const std::shared_ptr<File> file_;
  uint64_t size_ = 0;
};

class DirectoryHandle final : public rocksdb::FSDirectory {
 public:
  DirectoryHandle(Disk& disk, std::string path) : disk_(disk), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return ToRocks(disk_.SyncDirectory(path_));
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  Disk& disk_;
  const std::string path_;
};

struct HeldLock final : rocksdb::FileLock {
  explicit HeldLock(std::shared_ptr<File> locked) : file(std::move(locked)) {}
  std::shared_ptr<File> file;
};

class DiskFileSystem final : public rocksdb::FileSystem {
 public:
  explicit DiskFileSystem(Disk& disk) : disk_(disk) {}

  const char* Name() const override { return "TarnDisk"; }
  void SupportedOps(int64_t& operations) override { operations = 0; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* out,
                             IODebugContext*) override {
    return Wrap<SequentialReader>(disk_.Open(path, Disk::Mode::kRead), out);
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* out,
                               IODebugContext*) override {
    return Wrap<RandomReader>(disk_.Open(path, Disk::Mode::kRead), out);
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* out,
                           IODebugContext*) override {
    return Wrap<Appender>(disk_.Open(path, Disk::Mode::kReplace), out);
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* out, IODebugContext*) override {
    *out = std::make_unique<DirectoryHandle>(disk_, path);
    return IOStatus::OK();
  }

  IOStatus FileExists(const std::string& path, const IOOptions&, IODebugContext*) override {
    const Status status = disk_.Stat(path).status();
    return CodeOf(status) == Code::kNotFound ? IOStatus::NotFound() : ToRocks(status);
  }

  IOStatus GetChildren(const std::string& path, const IOOptions&, std::vector<std::string>* out,
                       IODebugContext*) override {
    const Status status = disk_.List(path).Value(out);
    return CodeOf(status) == Code::kNotFound ? IOStatus::NotFound() : ToRocks(status);
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions&, IODebugContext*) override {
    return ToRocks(disk_.Remove(path));
  }

  IOStatus DeleteDir(const std::string& path, const IOOptions&, IODebugContext*) override {
    return ToRocks(disk_.Remove(path));
  }

  IOStatus CreateDir(const std::string& path, const IOOptions&, IODebugContext*) override {
    return ToRocks(disk_.MakeDirectory(path));
  }

  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions&, IODebugContext*) override {
    return ToRocks(MakeDirectories(disk_, path));
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions&, uint64_t* size,
                       IODebugContext*) override {
    const auto info = disk_.Stat(path);
    if (info.ok()) *size = info->size;
    return ToRocks(info.status());
  }

  IOStatus IsDirectory(const std::string& path, const IOOptions&, bool* is_directory,
                       IODebugContext*) override {
    const auto info = disk_.Stat(path);
    if (info.ok()) *is_directory = info->is_directory;
    return ToRocks(info.status());
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions&,
                      IODebugContext*) override {
    return ToRocks(disk_.Rename(from, to));
  }

  IOStatus LockFile(const std::string& path, const IOOptions&, rocksdb::FileLock** lock,
                    IODebugContext*) override {
    std::unique_ptr<rocksdb::FileLock> held;
    IOStatus status = Wrap<HeldLock>(disk_.Lock(path), &held);
    *lock = held.release();
    return status;
  }

  IOStatus UnlockFile(rocksdb::FileLock* lock, const IOOptions&, IODebugContext*) override {
    delete lock;
    return IOStatus::OK();
  }

  IOStatus GetAbsolutePath(const std::string& path, const IOOptions&, std::string* out,
                           IODebugContext*) override {
    *out = path;
    return IOStatus::OK();
  }

  IOStatus GetFileModificationTime(const std::string&, const IOOptions&, uint64_t*,
                                   IODebugContext*) override {
    return IOStatus::NotSupported();
  }

  IOStatus GetTestDirectory(const IOOptions&, std::string*, IODebugContext*) override {
    return IOStatus::NotSupported();
  }

 private:
  template <typename Wrapper, typename Base>
  static IOStatus Wrap(const Result<std::shared_ptr<File>>& file, std::unique_ptr<Base>* out) {
    if (file.ok()) *out = std::make_unique<Wrapper>(*file);
    return ToRocks(file.status());
  }

  Disk& disk_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> MakeDiskFileSystem(Disk& disk) {
  return std::make_shared<DiskFileSystem>(disk);
}

}  // namespace tarn
