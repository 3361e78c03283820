#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "tarn/textio/input_options.h"
#include "tarn/textio/spool_buffer.h"

namespace tarn {

/// Finds what an input is by its first bytes, and hands its content on in pieces of bounded size:
/// as UTF-8 text, or as batches if it is Parquet or Arrow. It may be in gzip or zstd.
class Unpacker {
 public:
  struct Sink {
    /// No bytes end the text.
    std::function<Status(std::string_view text)> text;
    /// There is at least one, which may have no rows.
    std::function<Status(const arrow::RecordBatch& batch)> batch;
  };

  /// Parquet and Arrow files are read from their end. That is done in `path` if the input is that
  /// file, and otherwise in a nameless copy under `spool_directory`.
  static std::unique_ptr<Unpacker> Make(const InputOptions& options, Sink sink, std::string path,
                                        std::string spool_directory);
  virtual ~Unpacker() = default;

  /// No bytes end the input. Errors are the sink's, or kInvalid.
  virtual Status Feed(std::string_view bytes) = 0;
  /// Whether it has all that it needs, so that the input can be ended at once.
  virtual bool IsSated() const = 0;
  /// From 0 to 1 while a file is read from its end; otherwise negative.
  virtual double progress() const = 0;
  /// The size of the Arrow message that is arriving, which will have to be in memory as a whole.
  virtual int64_t awaited_bytes() const = 0;
  /// Frees its buffers until it is fed again. What it holds of the input waits in a file.
  virtual Status Suspend() = 0;
};

}  // namespace tarn
