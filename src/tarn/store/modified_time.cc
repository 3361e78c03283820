#include "tarn/store/modified_time.h"

#include <cerrno>
#include <system_error>

#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <sys/stat.h>

#include "tarn/base/text.h"
#include "tarn/store/local_object_store.h"

namespace tarn {

Result<int64_t> ModifiedMs(ObjectStore& store, const std::string& uri) {
  if (const auto path = LocalPathOf(uri); path.ok()) {
    struct stat info{};
    if (::stat(path->c_str(), &info) == 0)
      return int64_t{info.st_mtim.tv_sec} * 1000 + info.st_mtim.tv_nsec / 1'000'000;
    const int cause = errno;
    return Error(cause == ENOENT ? Code::kNotFound : Code::kStorage, "cannot inspect {}: {}", *path,
                 std::generic_category().message(cause));
  }
  ARROW_ASSIGN_OR_RAISE(const auto file, store.OpenWithSize(uri, 0));  // None of it is read.
  ARROW_ASSIGN_OR_RAISE(const auto metadata, file->ReadMetadata());
  const auto time =
      ParseNumber<int64_t>(metadata == nullptr ? "" : metadata->Get(kModifiedMsKey).ValueOr(""));
  if (time > 0) return time.value_or(0);
  return Error(Code::kStorage, "the store does not say when {} was written", uri);
}

}  // namespace tarn
