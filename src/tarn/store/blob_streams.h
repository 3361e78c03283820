#pragma once

// Objects of S3 and Azure as Arrow's streams. `clients` outlives them.

#include <cstdint>
#include <memory>
#include <string>

#include <arrow/io/type_fwd.h>

namespace tarn {

class BlobClients;

/// The least that S3 takes.
inline constexpr int64_t kUploadPartBytes = 5 << 20;

/// Each read is a request. Several threads may read at positions at the same time.
std::shared_ptr<arrow::io::RandomAccessFile> MakeBlobReader(BlobClients& clients, std::string uri,
                                                            int64_t size);

/// An object that fits one part is a single request. Of a larger one, a few parts are on their way
/// while the next is filled, if there is memory for them.
std::shared_ptr<arrow::io::OutputStream> MakeBlobWriter(BlobClients& clients, std::string uri);

}  // namespace tarn
