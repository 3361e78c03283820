#pragma once

#include <arrow/buffer.h>

#include "tarn/lake/files/avro_reader.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::avro {

/// As ReadFile, for a manifest or a list of them in a store. It goes through the cache of
/// immutable_objects.h. Returns the file's size.
inline Result<int64_t> ReadObject(ObjectStore& store, const std::string& uri,
                                  const std::function<Status(const Json& record)>& visit) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, GetImmutable(store, uri));
  const Status read = ReadFile(std::string_view(*bytes), uri, visit);
  if (read.ok()) return bytes->size();
  ForgetImmutable(uri);
  return read;
}

}  // namespace tarn::avro
