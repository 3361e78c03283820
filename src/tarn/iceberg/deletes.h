// The two ways in which a lake table marks single rows as deleted.
#pragma once

#include <map>
#include <roaring/roaring64map.hh>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest.h"

namespace tarn::iceberg {

/// By the path of a data file, positions in it.
using Positions = std::map<std::string, roaring::Roaring64Map>;

/// False if the entry shows that none of its deletes is in this data file.
bool MayDeleteFrom(const FileEntry& deletes, const FileEntry& data);

/// How many of a file's rows are left.
int64_t LiveRows(const FileEntry& data, const roaring::Roaring64Map& deleted);

/// Adds the positions that a delete file or a deletion vector has for the files in `positions`.
Status ReadDeletes(ObjectStore& store, const FileEntry& deletes, Positions& positions);
/// Likewise for several, which are fetched side by side.
Status ReadDeletes(ObjectStore& store, std::vector<const FileEntry*> deletes, Positions& positions);

/// Stores a position delete file, for format version 2. Its partition is the caller's to set.
Result<FileEntry> WritePositionDeletes(Uploads& uploads, const std::string& uri,
                                       const Positions& positions);

/// Stores a Puffin file with the deletion vector of one data file. Likewise.
Result<FileEntry> WriteDeletionVector(Uploads& uploads, const std::string& uri,
                                      const std::string& data_file, roaring::Roaring64Map& rows);

}  // namespace tarn::iceberg
