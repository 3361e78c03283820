#include "tarn/server/data_directory.h"

#include <filesystem>

#include "tarn/base/text.h"

namespace tarn {

Result<DataDirectory> DataDirectory::Open(Disk& disk, const std::string& path) {
  constexpr std::string_view kFormat = "tarn data directory, format 1\n";
  DataDirectory directory{std::filesystem::absolute(path).lexically_normal()};
  std::string& root = directory.root;
  if (root.size() > 1 && root.ends_with('/')) root.pop_back();
  // The path becomes part of the lake's file:// URIs, which readers parse.
  if (root.find_first_of("#?%") != std::string::npos || !IsUtf8(root)) {
    return Error(Code::kInvalidConfig,
                 "the data directory {} has '#', '?', '%' or bytes that are not UTF-8 in its path, "
                 "which lake readers misread; choose another",
                 root);
  }

  const std::string format_path = root + "/FORMAT";
  const auto format = ReadFile(disk, format_path);
  ARROW_RETURN_NOT_OK(IgnoreMissing(format.status()));
  if (format.ok() && *format != kFormat) {
    return Error(Code::kUnsupportedVersion, "{} says {}, and this Tarn reads only {}; upgrade Tarn",
                 format_path, Excerpt(Trim(*format)), Excerpt(Trim(kFormat)));
  }
  for (const std::string& ours :
       {directory.metadata(), directory.journal(), directory.log(), directory.keys(),
        directory.key_index(), directory.scratch(), directory.spill()}) {
    if (!format.ok() && disk.Stat(ours).ok()) {
      return Error(
          Code::kInvalidConfig,
          "{} exists, but {} does not, so this is not Tarn's data directory; choose another", ours,
          format_path);
    }
  }

  if (!format.ok()) ARROW_RETURN_NOT_OK(MakeDirectories(disk, root));
  const auto lock = disk.Lock(root + "/LOCK");
  if (CodeOf(lock.status()) == Code::kAlreadyExists) {
    return Error(
        Code::kAlreadyExists,
        "the data directory {} is in use by another Tarn server; stop it, or choose another "
        "--data-dir",
        root);
  }
  ARROW_ASSIGN_OR_RAISE(directory.lock, lock);
  if (!format.ok()) ARROW_RETURN_NOT_OK(ReplaceFile(disk, format_path, kFormat));
  return directory;
}

Status DataDirectory::CheckForSingleNode(Disk& disk) const {
  if (!disk.Stat(cluster_mark()).ok() && !disk.Stat(moved_mark()).ok()) return Status::OK();
  return Error(Code::kInvalidConfig,
               "the data of {} is in a cluster; set 'cluster.etcd.endpoints', or choose another "
               "--data-dir",
               root);
}

Status DataDirectory::ClearForCluster(Disk& disk) const {
  if (disk.Stat(metadata()).ok() || disk.Stat(journal()).ok()) {
    return Error(Code::kInvalidConfig,
                 "{} holds a single node's data, which `tarn cluster import` moves into a cluster. "
                 "A cluster's node needs a --data-dir of its own",
                 root);
  }
  ARROW_RETURN_NOT_OK(ReplaceFile(disk, cluster_mark(), ""));
  for (const std::string& cached : {log(), keys(), key_index()})
    ARROW_RETURN_NOT_OK(RemoveTree(disk, cached));
  return Status::OK();
}

}  // namespace tarn
