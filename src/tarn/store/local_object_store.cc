#include "tarn/store/local_object_store.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/base/text.h"
#include "tarn/store/sync_pace.h"

namespace tarn {
namespace {

class LocalInput final : public arrow::io::RandomAccessFile {
 public:
  explicit LocalInput(std::shared_ptr<File> file) : file_(std::move(file)) {}

  using RandomAccessFile::ReadAt;

  Status Close() override {
    closed_ = true;
    return Status::OK();
  }
  bool closed() const override { return closed_; }
  Result<int64_t> Tell() const override { return position_; }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }

  Result<int64_t> GetSize() override {
    ARROW_ASSIGN_OR_RAISE(const uint64_t size, file_->Size());
    return static_cast<int64_t>(size);
  }

  Result<int64_t> Read(int64_t size, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const size_t read, file_->ReadAt(position_, {static_cast<char*>(out),
                                                                       static_cast<size_t>(size)}));
    position_ += static_cast<int64_t>(read);
    return static_cast<int64_t>(read);
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    // The size may come from a damaged file.
    ARROW_ASSIGN_OR_RAISE(const int64_t end, GetSize());
    size = std::min(size, position_ < 0 || position_ > end ? 0 : end - position_);
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(size));
    ARROW_ASSIGN_OR_RAISE(const int64_t read, Read(size, buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(read));
    return buffer;
  }

 private:
  const std::shared_ptr<File> file_;
  int64_t position_ = 0;
  bool closed_ = false;
};

class LocalOutput final : public arrow::io::OutputStream {
 public:
  LocalOutput(Disk& disk, SyncPace& pace, std::string path, std::shared_ptr<File> file)
      : disk_(disk), pace_(pace), path_(std::move(path)), file_(std::move(file)) {}

  using OutputStream::Write;

  bool closed() const override { return file_ == nullptr; }
  Result<int64_t> Tell() const override { return static_cast<int64_t>(written_ + held_.size()); }

  Status Write(const void* data, int64_t size) override {
    constexpr size_t kHoldBytes = 64 << 10;
    const std::string_view bytes(static_cast<const char*>(data), size);
    if (held_.size() + bytes.size() > kHoldBytes) return WriteHeldAnd(bytes);
    held_ += bytes;
    return Status::OK();
  }

  Status Close() override {
    if (closed()) return failure_;
    failure_ = WriteHeldAnd({});
    if (failure_.ok()) failure_ = file_->Sync();
    if (failure_.ok()) failure_ = disk_.SyncDirectory(ParentOf(path_));
    file_.reset();
    return failure_;
  }

  Status Abort() override {
    file_.reset();
    return Status::OK();
  }

 private:
  Status WriteHeldAnd(std::string_view bytes) {
    ARROW_RETURN_NOT_OK(failure_);
    if (closed()) return Error(Code::kStorage, "cannot write {}: it is closed", path_);
    do {
      const uint64_t step = pace_.step();
      const uint64_t capacity = step - std::min(step, written_ - synced_ + held_.size());
      const std::string_view parts[] = {held_, bytes.substr(0, capacity)};
      failure_ = file_->WriteAt(written_, parts);
      written_ += held_.size() + parts[1].size();
      bytes.remove_prefix(parts[1].size());
      held_.clear();
      if (failure_.ok() && !bytes.empty()) {
        failure_ = pace_.Sync(*file_);
        synced_ = written_;
      }
    } while (failure_.ok() && !bytes.empty());
    return failure_;
  }

  Disk& disk_;
  SyncPace& pace_;
  const std::string path_;
  std::shared_ptr<File> file_;
  std::string held_;
  uint64_t written_ = 0;
  uint64_t synced_ = 0;
  Status failure_;
};

class LocalObjectStore final : public ObjectStore {
 public:
  LocalObjectStore(Disk& disk, Random& random) : disk_(disk), random_(random) {}

  Result<std::string> Get(const std::string& uri) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(uri));
    return ReadFile(disk_, path);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(uri));
    ARROW_ASSIGN_OR_RAISE(auto file, disk_.Open(path, Disk::Mode::kRead));
    return std::make_shared<LocalInput>(std::move(file));
  }

  Status Put(const std::string& uri, std::string_view bytes) override {
    return Publish(uri, bytes, &Disk::Rename);
  }

  Status PutIfAbsent(const std::string& uri, std::string_view bytes) override {
    return Publish(uri, bytes, &Disk::Link);
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) override {
    ARROW_ASSIGN_OR_RAISE(std::string path, LocalPathOf(uri));
    ARROW_RETURN_NOT_OK(MakeDirectories(disk_, ParentOf(path)));
    ARROW_ASSIGN_OR_RAISE(auto file, disk_.Open(path, Disk::Mode::kReplace));
    return std::make_shared<LocalOutput>(disk_, pace_, std::move(path), std::move(file));
  }

  Result<std::vector<std::string>> List(const std::string& directory,
                                        std::string_view prefix) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(directory));
    auto names = disk_.List(path);
    if (CodeOf(names.status()) == Code::kNotFound) return std::vector<std::string>();
    ARROW_RETURN_NOT_OK(names);
    // A writer that died between link and sync leaves a name that a power cut could take back.
    // What a caller is shown, it may build on.
    ARROW_RETURN_NOT_OK(disk_.SyncDirectory(path));
    std::erase_if(*names, [&](const std::string& name) { return !name.starts_with(prefix); });
    return names;
  }

  Result<std::vector<std::string>> ListTree(const std::string& directory) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(directory));
    std::vector<std::string> paths;
    ARROW_RETURN_NOT_OK(IgnoreMissing(AddTree(path, "", paths)));
    std::ranges::sort(paths);
    return paths;
  }

  Status Delete(const std::string& uri) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(uri));
    return IgnoreMissing(disk_.Remove(path));
  }

  Status DeleteAll(const std::string& directory) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(directory));
    ARROW_RETURN_NOT_OK(RemoveTree(disk_, path));
    return IgnoreMissing(disk_.SyncDirectory(ParentOf(path)));
  }

 private:
  /// `folder` is a path from `root` with a '/' after it, or empty.
  Status AddTree(const std::string& root, const std::string& folder,
                 std::vector<std::string>& paths) {
    std::string directory = fmt::format("{}/{}", root, folder);
    directory.pop_back();
    ARROW_ASSIGN_OR_RAISE(const auto names, disk_.List(directory));
    if (names.empty() && !folder.empty()) paths.push_back(folder);
    for (const std::string& name : names) {
      const auto info = disk_.Stat(fmt::format("{}/{}{}", root, folder, name));
      ARROW_RETURN_NOT_OK(IgnoreMissing(info.status()));
      if (!info.ok()) continue;
      if (info->is_directory) {
        ARROW_RETURN_NOT_OK(IgnoreMissing(AddTree(root, folder + name + "/", paths)));
      } else {
        paths.push_back(folder + name);
      }
    }
    return Status::OK();
  }

  /// Writes a hidden temporary file, and gives it its name with `name_it`.
  Status Publish(const std::string& uri, std::string_view bytes,
                 Status (Disk::*name_it)(const std::string&, const std::string&)) {
    ARROW_ASSIGN_OR_RAISE(const std::string path, LocalPathOf(uri));
    const std::string directory = ParentOf(path);
    const std::string temporary = fmt::format("{}/.{}.tmp", directory, random_.NextUuid());
    ARROW_RETURN_NOT_OK(MakeDirectories(disk_, directory));
    Status status = WriteFile(disk_, temporary, bytes);
    if (status.ok()) status = (disk_.*name_it)(temporary, path);
    // The temporary file is gone after a rename, and harmless if it stays.
    (void)disk_.Remove(temporary);
    return status.ok() ? disk_.SyncDirectory(directory) : status;
  }

  Disk& disk_;
  Random& random_;
  SyncPace pace_;
};

}  // namespace

std::unique_ptr<ObjectStore> MakeLocalObjectStore(Disk& disk, Random& random) {
  return std::make_unique<LocalObjectStore>(disk, random);
}

Result<std::string> LocalPathOf(std::string_view uri) {
  std::string_view path = uri;
  if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file://") ? 7 : 5);
  if (path.starts_with('/')) return std::string(path);
  return Error(Code::kInvalidConfig,
               "{} is not an absolute local path or a file:// URI; no other store is supported",
               Excerpt(uri));
}

}  // namespace tarn
