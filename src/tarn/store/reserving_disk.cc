#include "tarn/store/reserving_disk.h"

#include <algorithm>

namespace tarn {

template <typename Change>
auto ReservingDisk::Insisting(const std::string& path, const Change& change) -> decltype(change()) {
  auto outcome = change();
  if (CodeOf(arrow::ToStatus(outcome)) != Code::kStorage || !IsUrgent(path)) return outcome;
  const MutexLock lock(mutex_);
  is_given_up_ = true;
  (void)reserve_->Truncate(0);
  return change();
}

class ReservingDisk::Writer final : public File {
 public:
  Writer(ReservingDisk& disk, std::string path, std::shared_ptr<File> file)
      : disk_(disk), path_(std::move(path)), file_(std::move(file)) {}

  Status WriteAt(uint64_t position, std::span<const std::string_view> parts) override {
    return WriteWith(&File::WriteAt, position, parts);
  }
  Status WriteBlocks(uint64_t position, std::span<const std::string_view> parts) override {
    return WriteWith(&File::WriteBlocks, position, parts);
  }

  Status Allocate(uint64_t size) override {
    ARROW_RETURN_NOT_OK(disk_.CheckWritable(path_, *file_, size));
    return file_->Allocate(size);
  }

  Result<size_t> ReadAt(uint64_t position, std::span<char> out) override {
    return file_->ReadAt(position, out);
  }
  Result<uint64_t> Size() override { return file_->Size(); }
  Status Truncate(uint64_t size) override { return file_->Truncate(size); }
  Status Sync() override { return file_->Sync(); }
  void StartWriting(uint64_t position, uint64_t size) override {
    file_->StartWriting(position, size);
  }

 private:
  Status WriteWith(decltype(&File::WriteAt) write, uint64_t position,
                   std::span<const std::string_view> parts) {
    uint64_t end = position;
    for (const std::string_view part : parts) end += part.size();
    ARROW_RETURN_NOT_OK(disk_.CheckWritable(path_, *file_, end));
    return disk_.Insisting(path_, [&] { return (*file_.*write)(position, parts); });
  }

  ReservingDisk& disk_;
  const std::string path_;
  const std::shared_ptr<File> file_;
};

Status ReservingDisk::Reserve(const std::string& directory, uint64_t bytes,
                              std::vector<std::string> urgent) {
  const std::string path = directory + "/RESERVE";
  ARROW_ASSIGN_OR_RAISE(reserve_, disk_->Open(path, Mode::kReplace));
  ARROW_RETURN_NOT_OK(disk_->Remove(path));
  directory_ = directory + "/";
  bytes_ = bytes;
  urgent_ = std::move(urgent);
  is_given_up_ = !Refill().ok();
  has_reserve_ = true;
  return Status::OK();
}

Result<std::shared_ptr<File>> ReservingDisk::Open(const std::string& path, Mode mode) {
  ARROW_ASSIGN_OR_RAISE(auto file, Insisting(path, [&] { return disk_->Open(path, mode); }));
  if (mode == Mode::kRead) return file;
  return std::make_shared<Writer>(*this, path, std::move(file));
}

Status ReservingDisk::MakeDirectory(const std::string& path) {
  return Insisting(path, [&] { return disk_->MakeDirectory(path); });
}

Status ReservingDisk::Rename(const std::string& from, const std::string& to) {
  return Insisting(to, [&] { return disk_->Rename(from, to); });
}

bool ReservingDisk::IsUrgent(const std::string& path) const {
  return has_reserve_ && std::ranges::any_of(urgent_, [&](const std::string& start) {
           return path.starts_with(start);
         });
}

Status ReservingDisk::CheckWritable(const std::string& path, File& file, uint64_t end) {
  if (!is_given_up_ || !has_reserve_ || !path.starts_with(directory_) || IsUrgent(path))
    return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const uint64_t size, file.Size());
  if (end <= size) return Status::OK();
  const MutexLock lock(mutex_);
  const Status refilled = is_given_up_ ? Refill() : Status::OK();
  is_given_up_ = !refilled.ok();
  return WithContext(
      refilled,
      fmt::format("cannot write {} and keep {} MiB free for dropping tables", path, bytes_ >> 20));
}

Status ReservingDisk::Refill() {
  Status allocated = reserve_->Allocate(bytes_);
  if (!allocated.ok()) (void)reserve_->Truncate(0);  // A failure may have taken what was left.
  return allocated;
}

}  // namespace tarn
