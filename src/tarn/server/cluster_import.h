#pragma once

#include "tarn/server/config.h"
#include "tarn/server/data_directory.h"

namespace tarn {

/// A single node that has recovered, and whose threads have stopped.
struct ImportSource {
  Disk& disk;
  const DataDirectory& directory;
  MetaStore& meta;
  Tables& tables;
  RemoteSegments& remote;
};

/// Fails unless the node's data could go to the cluster that `config` names. It changes nothing.
Status CheckImportable(const ServerConfig& config, Disk& disk, const DataDirectory& directory,
                       MetaStore& meta);

/// Stores the node's rows and keys as those of a session that has ended, and copies its metadata to
/// etcd. No node starts on the cluster before that is whole, and none on the directory after. It
/// can be run again after any failure.
Status ImportIntoCluster(const ServerConfig& config, const ImportSource& source);

}  // namespace tarn
