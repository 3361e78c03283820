#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "tarn/scan/splits_ahead.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn {

/// The splits that a replay is reading, or will soon. Consumers of different buckets go through
/// them in no common order, so they are found by name. For one thread at a time.
class OpenSplits {
 public:
  /// Runs once a split has been opened ahead, maybe on another thread, and says what will be read.
  using Announce = std::function<void(const std::string& name, SplitReader& reader)>;

  OpenSplits(size_t columns, Announce announce) : ahead_(columns), announce_(std::move(announce)) {}

  /// Begins to open it, unless it is open. False if no more may be.
  bool OpenAhead(const LakeSplit& split);
  /// It lives until the next call of Reader or Close.
  Result<SplitReader*> Reader(const LakeSplit& split);
  void Close(const std::string& name);
  /// Whether so few are being read that each will still be open when its next part is wanted.
  bool AreFewBeingRead() const;

 private:
  struct Entry {
    std::string name;
    std::optional<SplitsAhead::Ticket> ticket;  ///< Until it is first read.
    int64_t last_read;
    Pending<std::unique_ptr<SplitReader>> reader;
  };

  void Add(const LakeSplit& split, std::optional<SplitsAhead::Ticket> ticket);

  SplitsAhead ahead_;
  const Announce announce_;
  int64_t reads_ = 0;
  std::list<Entry> open_;
};

}  // namespace tarn
