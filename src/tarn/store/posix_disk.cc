#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <mutex>
#include <system_error>

#include "tarn/store/disk.h"

#include "tarn/base/system_error.h"

namespace tarn {
namespace {

Status SystemError(std::string_view action, const std::string& path, int number = errno) {
  const Code code = number == ENOENT   ? Code::kNotFound
                    : number == EEXIST ? Code::kAlreadyExists
                                       : Code::kStorage;
  return WithSystemError(
      Error(code, "cannot {} {}: {}", action, path, std::generic_category().message(number)),
      number);
}

Status CheckCall(int result, std::string_view action, const std::string& path) {
  return result == 0 ? Status::OK() : SystemError(action, path);
}

/// Returns 0, or the number of the error.
int WriteAll(int fd, uint64_t position, std::span<const std::string_view> parts) {
  std::vector<iovec> vectors;
  vectors.reserve(parts.size());
  for (const std::string_view part : parts) {
    if (!part.empty()) vectors.push_back({const_cast<char*>(part.data()), part.size()});
  }
  for (size_t next = 0; next < vectors.size();) {
    const int count = static_cast<int>(std::min<size_t>(vectors.size() - next, IOV_MAX));
    const ssize_t wrote = ::pwritev(fd, &vectors[next], count, static_cast<off_t>(position));
    if (wrote < 0 && errno == EINTR) continue;
    if (wrote < 0) return errno;
    position += wrote;
    for (size_t left = wrote; left > 0;) {
      iovec& vector = vectors[next];
      const size_t step = std::min(left, vector.iov_len);
      vector = {static_cast<char*>(vector.iov_base) + step, vector.iov_len - step};
      left -= step;
      if (vector.iov_len == 0) ++next;
    }
  }
  return 0;
}

class PosixFile final : public File {
 public:
  PosixFile(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  ~PosixFile() override {
    ::close(fd_);
    if (direct_fd_ >= 0) ::close(direct_fd_);
  }

  int fd() const { return fd_; }

  Result<size_t> ReadAt(uint64_t position, std::span<char> out) override {
    size_t done = 0;
    while (done < out.size()) {
      const ssize_t got =
          ::pread(fd_, &out[done], out.size() - done, static_cast<off_t>(position + done));
      if (got == 0) break;
      if (got > 0) done += got;
      if (got < 0 && errno != EINTR) return SystemError("read", path_);
    }
    return done;
  }

  Status WriteAt(uint64_t position, std::span<const std::string_view> parts) override {
    const int error = WriteAll(fd_, position, parts);
    return error == 0 ? Status::OK() : SystemError("write", path_, error);
  }

  Status WriteBlocks(uint64_t position, std::span<const std::string_view> parts) override {
    // The flag would bind all readers of `fd_` too, and the path may lead to another file by now.
    std::call_once(direct_opened_, [this] {
      direct_fd_ =
          ::open(fmt::format("/proc/self/fd/{}", fd_).c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC);
    });
    // A file system refuses direct I/O when the file is opened, or when it wants larger blocks.
    const int error = direct_fd_ < 0 ? EINVAL : WriteAll(direct_fd_, position, parts);
    if (error == EINVAL) return WriteAt(position, parts);
    return error == 0 ? Status::OK() : SystemError("write", path_, error);
  }

  Result<uint64_t> Size() override {
    struct stat info{};
    ARROW_RETURN_NOT_OK(CheckCall(::fstat(fd_, &info), "inspect", path_));
    return static_cast<uint64_t>(info.st_size);
  }

  Status Truncate(uint64_t size) override {
    return CheckCall(::ftruncate(fd_, static_cast<off_t>(size)), "truncate", path_);
  }

  Status Allocate(uint64_t size) override {
    const int error = ::posix_fallocate(fd_, 0, static_cast<off_t>(size));
    return error == 0 ? Status::OK() : SystemError("allocate", path_, error);
  }

  Status Sync() override { return CheckCall(::fdatasync(fd_), "sync", path_); }

  // It does not wait, so an error of the disk's is left for Sync to report.
  void StartWriting(uint64_t position, uint64_t size) override {
    ::sync_file_range(fd_, static_cast<off_t>(position), static_cast<off_t>(size),
                      SYNC_FILE_RANGE_WRITE);
  }

 private:
  const int fd_;
  const std::string path_;
  std::once_flag direct_opened_;
  int direct_fd_ = -1;
};

Result<std::shared_ptr<PosixFile>> OpenPosix(const std::string& path, int flags) {
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (fd < 0) return SystemError("open", path);
  return std::make_shared<PosixFile>(fd, path);
}

class PosixDisk final : public Disk {
 public:
  Result<std::shared_ptr<File>> Open(const std::string& path, Mode mode) override {
    return OpenPosix(path, mode == Mode::kRead     ? O_RDONLY
                           : mode == Mode::kUpdate ? O_RDWR
                                                   : O_RDWR | O_CREAT | O_TRUNC);
  }

  Result<FileInfo> Stat(const std::string& path) override {
    struct stat info{};
    ARROW_RETURN_NOT_OK(CheckCall(::stat(path.c_str(), &info), "inspect", path));
    return FileInfo{
        S_ISDIR(info.st_mode), static_cast<uint64_t>(info.st_size), {info.st_dev, info.st_ino}};
  }

  Result<uint64_t> FreeBytes(const std::string& directory) override {
    struct statvfs info{};
    ARROW_RETURN_NOT_OK(CheckCall(::statvfs(directory.c_str(), &info), "inspect", directory));
    return uint64_t{info.f_bavail} * info.f_frsize;
  }

  Result<std::vector<std::string>> List(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return SystemError("list", directory, error.value());
    std::ranges::sort(names);
    return names;
  }

  Status MakeDirectory(const std::string& path) override {
    return CheckCall(::mkdir(path.c_str(), 0777), "create the directory", path);
  }

  Status SyncDirectory(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const auto directory, OpenPosix(path, O_RDONLY | O_DIRECTORY));
    return CheckCall(::fsync(directory->fd()), "sync", path);
  }

  Status Remove(const std::string& path) override {
    return CheckCall(::remove(path.c_str()), "remove", path);
  }

  Status Rename(const std::string& from, const std::string& to) override {
    return CheckCall(::rename(from.c_str(), to.c_str()), "rename a file to", to);
  }

  Status Link(const std::string& from, const std::string& to) override {
    return CheckCall(::link(from.c_str(), to.c_str()), "create", to);
  }

  Result<std::shared_ptr<File>> Lock(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(auto file, OpenPosix(path, O_RDWR | O_CREAT));
    if (::flock(file->fd(), LOCK_EX | LOCK_NB) == 0) return file;
    if (errno == EWOULDBLOCK) return Error(Code::kAlreadyExists, "{} is locked", path);
    return SystemError("lock", path);
  }
};

}  // namespace

std::unique_ptr<Disk> MakePosixDisk() { return std::make_unique<PosixDisk>(); }

}  // namespace tarn
