#pragma once

// Reading objects whose names are never used for other bytes, such as a lake's manifests and data
// files. Those of a remote store are cached, so a read does not show that one is still there.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/io/interfaces.h>

#include "tarn/store/object_cache.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// A whole file of metadata. `std::string_view(*buffer)` gives its bytes.
Result<BufferPtr> GetImmutable(ObjectStore& store, const std::string& uri);

struct StoredFile {
  std::string uri;
  int64_t bytes = 0;
};

/// Fetches the first of these into the cache, side by side, and returns how many it has dealt
/// with: at least one, if there is any. Large ones are passed over. A failure is left to the read.
size_t Prefetch(ObjectStore& store, ObjectCache& cache, std::span<const StoredFile> files);

/// Runs `read(0)`, `read(1)` and so on in this thread, and prefetches the files ahead of it.
/// `cache` is the one for metadata if `read` calls GetImmutable, and else the one for data.
Status ReadInTurn(ObjectStore& store, ObjectCache& cache, std::span<const StoredFile> files,
                  const std::function<Status(size_t)>& read);

/// For bytes from the cache that have turned out to be damaged, so that a repair is seen.
void ForgetImmutable(const std::string& uri);

/// Fetches what a file's reader says that it will need, before it does. For one thread at a time.
class ReadAhead {
 public:
  virtual ~ReadAhead() = default;

  /// These ranges will be read side by side, each from its start to its end, after those of all
  /// lower steps. A step that is known already is ignored.
  virtual void Plan(int step, std::vector<arrow::io::ReadRange> ranges) = 0;
  /// The reader is at this step. Frees what it has read or passed, and fetches more.
  virtual void Advance(int step) = 0;
};

struct ImmutableFile {
  std::shared_ptr<arrow::io::RandomAccessFile> input;
  ReadAhead* read_ahead = nullptr;  ///< It lives as long as `input`. Null if it would not help.
};

/// A data file whose size a manifest gives. A small one is fetched now, in one request. Of a large
/// one, what is read of its very end is cached. `store` outlives the file.
Result<ImmutableFile> OpenImmutable(ObjectStore& store, const std::string& uri, int64_t size);

}  // namespace tarn
