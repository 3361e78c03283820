#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "fluss.hpp"
#include "tarn/model/datum.h"

namespace tarn::client {

/// Sends an input's writes in chunks, and knows how much of the input is durable.
class ChunkSender {
 public:
  /// A place in the input.
  struct Mark {
    int64_t rows = 0;
    int64_t left_out = 0;  ///< Of those rows, the ones that were skipped or set aside.

    int64_t written() const { return rows - left_out; }
  };

  Status Open(fluss::Table& table, int64_t skip);
  Status Add(const std::vector<Datum>& row, bool deletes);
  /// With what has been added, the input is dealt with up to `mark`.
  Status Send(Mark mark);
  /// Waits until all that was sent is durable.
  Status Flush();

  Mark sent() const { return sent_; }
  Mark durable() const { return durable_; }
  bool has_deleted() const { return has_deleted_; }

 private:
  Status WaitUntilInFlight(size_t chunks);

  fluss::AppendWriter appends_;
  fluss::UpsertWriter upserts_;
  std::unique_ptr<BatchBuilder> builder_;
  std::vector<bool> deletes_;
  bool has_deleted_ = false;
  std::deque<std::pair<fluss::WriteResult, Mark>> in_flight_;
  Mark sent_, durable_;
};

}  // namespace tarn::client
