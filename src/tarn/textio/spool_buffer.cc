#include "tarn/textio/spool_buffer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <arrow/io/file.h>

namespace tarn {

Result<std::shared_ptr<arrow::io::FileOutputStream>> OpenSpoolFile(const std::string& directory) {
  std::string name = directory + "/tarn-input-XXXXXX";
  const int fd = ::mkostemp(name.data(), O_CLOEXEC);
  if (fd < 0) {
    return Error(Code::kStorage, "cannot copy the input to {}: {}", directory,
                 std::generic_category().message(errno));
  }
  ::unlink(name.c_str());
  return arrow::io::FileOutputStream::Open(fd);
}

Status SpoolBuffer::Spill() {
  constexpr size_t kLeastSpilled = 8 << 10;
  if (memory_.size() < kLeastSpilled) return Status::OK();
  if (file_ == nullptr) ARROW_RETURN_NOT_OK(OpenSpoolFile(directory_).Value(&file_));
  ARROW_RETURN_NOT_OK(Recode(::lseek(file_->file_descriptor(), end_, SEEK_SET) == end_
                                 ? file_->Write(memory_)
                                 : Status::IOError("cannot seek"),
                             Code::kStorage, "cannot spill to " + directory_));
  end_ += std::ssize(memory_);
  std::string().swap(memory_);
  return Status::OK();
}

Result<std::string> SpoolBuffer::Take(int64_t most) {
  if (file_ == nullptr && most >= size()) return std::exchange(memory_, {});
  std::string bytes(static_cast<size_t>(std::min(most, size())), '\0');
  int64_t done = 0;
  while (done < std::ssize(bytes) && begin_ < end_) {
    const auto wanted = static_cast<size_t>(std::min(std::ssize(bytes) - done, end_ - begin_));
    const ssize_t count = ::pread(file_->file_descriptor(), &bytes[done], wanted, begin_);
    if (count <= 0) return Error(Code::kStorage, "cannot read what was spilled to {}", directory_);
    done += count;
    begin_ += count;
  }
  memory_.erase(0, memory_.copy(bytes.data() + done, bytes.size() - done));
  if (memory_.empty()) std::string().swap(memory_);
  if (begin_ == end_) {
    file_.reset();
    begin_ = end_ = 0;
  }
  return bytes;
}

}  // namespace tarn
