#include "tarn/node/memory_limit.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "tarn/base/text.h"

namespace tarn {
namespace {

/// A container sees its own cgroup at the top of the hierarchy, whatever path it is told. So each
/// folder from the group's up to the top is tried.
int64_t LeastCgroupLimit(const std::string& hierarchy, std::string group, const char* file) {
  int64_t least = INT64_MAX;
  while (true) {
    std::string text;
    std::ifstream(hierarchy + group + file) >> text;
    least = std::min(least, ParseNumber<int64_t>(text).value_or(INT64_MAX));  // Or "max".
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

}  // namespace

int64_t UsableMemoryBytes(const std::string& root) {
  int64_t least = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  const std::string mount = root + "/sys/fs/cgroup";
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH. That of v2 names no controller.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const auto controllers =
        SplitList(std::string_view(line).substr(first + 1, second - first - 1));
    const std::string group = line.substr(second + 1);
    if (controllers.empty()) {
      least = std::min(least, LeastCgroupLimit(mount, group, "/memory.max"));
    } else if (std::ranges::count(controllers, "memory") > 0) {
      least = std::min(least, LeastCgroupLimit(mount + "/memory", group, "/memory.limit_in_bytes"));
    }
  }
  return least;
}

void ApplyMemoryLimit(const MemoryLimit& limit) {
  SetMemoryLimit(limit);
  // Each thread and each size of block touches huge pages of its own, and leaves most of them
  // empty.
  constexpr int64_t kLeastForHugePages = int64_t{2} << 30;
  if (limit.bytes > 0 && limit.bytes < kLeastForHugePages) ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

}  // namespace tarn
