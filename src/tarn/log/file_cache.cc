#include "tarn/log/file_cache.h"

#include "tarn/base/logging.h"

namespace tarn {

Result<std::shared_ptr<File>> FileCache::Open(const std::string& path, const FileFormat& format) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = by_path_.find(path); found != by_path_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return found->second->second;
    }
  }
  ARROW_ASSIGN_OR_RAISE(auto file, disk_.Open(path, Disk::Mode::kUpdate));
  ARROW_ASSIGN_OR_RAISE(const std::string header, file->Read(0, FileFormat::kHeaderSize));
  ARROW_RETURN_NOT_OK(format.CheckHeader(header, path));
  Insert(path, file);
  return file;
}

Result<std::shared_ptr<File>> FileCache::OpenMending(const std::string& path,
                                                     const FileFormat& format) {
  auto file = Open(path, format);
  if (CodeOf(file.status()) != Code::kCorrupt) return file;
  LogWarning("{}, which is written again", file.status().message());
  ARROW_ASSIGN_OR_RAISE(const auto damaged, disk_.Open(path, Disk::Mode::kUpdate));
  ARROW_RETURN_NOT_OK(damaged->Write(0, format.Header()));
  return Open(path, format);
}

Result<std::shared_ptr<File>> FileCache::Create(const std::string& path, const FileFormat& format) {
  auto file = disk_.Open(path, Disk::Mode::kReplace);
  if (CodeOf(file.status()) == Code::kNotFound) {
    // Another thread may be making it too.
    const Status made = disk_.MakeDirectory(ParentOf(path));
    if (CodeOf(made) != Code::kAlreadyExists) ARROW_RETURN_NOT_OK(made);
    file = disk_.Open(path, Disk::Mode::kReplace);
  }
  ARROW_RETURN_NOT_OK(file);
  ARROW_RETURN_NOT_OK((*file)->Write(0, format.Header()));
  Insert(path, *file);
  return file;
}

Status FileCache::Remove(const std::string& path) {
  Status removed = RemoveTree(disk_, path);
  Forget(path);
  return removed;
}

Status FileCache::Rename(const std::string& from, const std::string& to) {
  Status renamed = disk_.Rename(from, to);
  Forget(from);
  Forget(to);
  return renamed;
}

void FileCache::Forget(const std::string& path) {
  std::list<Entry> closing;  // Closing a removed file frees its blocks, which is slow.
  const MutexLock lock(mutex_);
  for (auto at = by_path_.lower_bound(path); at != by_path_.end() && at->first.starts_with(path);) {
    closing.splice(closing.end(), recent_, at->second);
    at = by_path_.erase(at);
  }
}

void FileCache::Insert(const std::string& path, std::shared_ptr<File> file) {
  const MutexLock lock(mutex_);
  if (const auto old = by_path_.extract(path)) recent_.erase(old.mapped());
  recent_.emplace_front(path, std::move(file));
  by_path_[path] = recent_.begin();
  if (recent_.size() > capacity_) {
    by_path_.erase(recent_.back().first);
    recent_.pop_back();
  }
}

}  // namespace tarn
