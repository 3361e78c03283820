// Preloaded into a real server, to fail it at an exact system call.
//
// FAULT_KILL="EVENT SUFFIX N" sends SIGKILL at the Nth such event on a path that ends with SUFFIX.
// The events are before-link, after-link, before-sync, after-sync, after-rename and before-remove.
// FAULT_FULL_WHILE=PATH fails every write to a file with ENOSPC while PATH exists.
// FAULT_NO_DIRECT=1 refuses every direct write, as a file system with larger blocks does.
// FAULT_HOLD_SYNC_WHILE=PATH holds every fdatasync while PATH exists.
// FAULT_HOLD_LINK_WHILE=PATH writes "held" to PATH, and holds one link until PATH is gone.

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <fcntl.h>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>

namespace {

void Reach(std::string_view event, std::string_view path) {
  static std::atomic<int> seen = 0;
  const char* setting = std::getenv("FAULT_KILL");
  std::istringstream words(setting != nullptr ? setting : "");
  std::string wanted, suffix;
  int count = 0;
  if (words >> wanted >> suffix >> count && event == wanted && path.ends_with(suffix) &&
      ++seen == count) {
    std::raise(SIGKILL);
  }
}

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

int link(const char* from, const char* to) noexcept {
  Reach("before-link", to);
  static std::atomic<bool> has_held = false;
  if (const char* flag = std::getenv("FAULT_HOLD_LINK_WHILE");
      flag != nullptr && access(flag, F_OK) == 0 && !has_held.exchange(true)) {
    const int fd = open(flag, O_WRONLY);
    if (write(fd, "held", 4) != 4) std::abort();
    close(fd);
    while (access(flag, F_OK) == 0) usleep(1000);
  }
  const int result = Real<decltype(link)>("link")(from, to);
  Reach("after-link", to);
  return result;
}

int rename(const char* from, const char* to) noexcept {
  const int result = Real<decltype(rename)>("rename")(from, to);
  Reach("after-rename", to);
  return result;
}

int remove(const char* path) noexcept {
  Reach("before-remove", path);
  return Real<decltype(remove)>("remove")(path);
}

int fdatasync(int fd) {
  std::error_code ignored;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored);
  Reach("before-sync", path);
  const char* flag = std::getenv("FAULT_HOLD_SYNC_WHILE");
  while (flag != nullptr && access(flag, F_OK) == 0) usleep(10'000);
  const int result = Real<decltype(fdatasync)>("fdatasync")(fd);
  Reach("after-sync", path);
  return result;
}

ssize_t pwritev(int fd, const iovec* parts, int count, off_t position) {
  if (std::getenv("FAULT_NO_DIRECT") != nullptr && (fcntl(fd, F_GETFL) & O_DIRECT) != 0) {
    errno = EINVAL;
    return -1;
  }
  const char* flag = std::getenv("FAULT_FULL_WHILE");
  if (flag == nullptr || access(flag, F_OK) != 0) {
    return Real<decltype(pwritev)>("pwritev")(fd, parts, count, position);
  }
  errno = ENOSPC;
  return -1;
}
}
