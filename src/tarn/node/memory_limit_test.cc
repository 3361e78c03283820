#include "tarn/node/memory_limit.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include <gmock/gmock.h>

namespace tarn {
namespace {

int64_t UsableWithFiles(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "cgroups-" + std::to_string(::getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text << "\n";
  }
  const int64_t usable = UsableMemoryBytes(root);
  std::filesystem::remove_all(root);
  return usable;
}

TEST(UsableMemoryTest, IsTheLeastLimitOfAVersion2GroupAndThoseAboveIt) {
  EXPECT_EQ(UsableWithFiles({{"/proc/self/cgroup", "0::/a/b/c"},
                             {"/sys/fs/cgroup/a/b/c/memory.max", "max"},
                             {"/sys/fs/cgroup/a/b/memory.max", "9000"},
                             {"/sys/fs/cgroup/a/memory.max", "7000"}}),
            7000);
}

TEST(UsableMemoryTest, IsThatOfAVersion1ContainerWhichSeesItsGroupAtTheTop) {
  EXPECT_EQ(UsableWithFiles({{"/proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/docker/1f\n0::/"},
                             {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "5000"}}),
            5000);
}

TEST(UsableMemoryTest, IsTheMachinesIfNoGroupHasALimit) {
  const int64_t machine = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  EXPECT_EQ(UsableWithFiles({}), machine);
  EXPECT_EQ(
      UsableWithFiles({{"/proc/self/cgroup", "4:memory:/"},
                       {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"}}),
      machine);
}

}  // namespace
}  // namespace tarn
