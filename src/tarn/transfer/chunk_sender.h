#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "tarn/stream/key_writer.h"
#include "tarn/stream/log_writer.h"
#include "tarn/transfer/key_finder.h"

namespace tarn::transfer {

/// Sends an input's writes in chunks, and knows how much of the input is durable.
class ChunkSender {
 public:
  /// A position in the input.
  struct Mark {
    int64_t rows = 0;
    int64_t left_out = 0;  ///< Of those rows, the ones that were skipped or became dead letters.

    int64_t written() const { return rows - left_out; }
  };

  /// What is done with a row of a primary-key table.
  struct Write {
    bool deletes = false;
    std::vector<bool> columns;  ///< Of a partial update. Empty for a whole row.
    /// If it is set, it takes the server's refusal of this row, and the other rows are written.
    std::function<Status(const Status& why)> dead_letter;
  };

  explicit ChunkSender(int64_t skip = 0) : sent_{skip, skip}, durable_{skip, skip} {}

  /// It may be called again after a flush, when the table has gained columns.
  Status Open(std::shared_ptr<stream::Table> table);
  Status Add(const Row& row, Write write);
  /// With what has been added, the input is dealt with up to `mark`. That does not count the rows
  /// that became dead letters here.
  Status Send(Mark mark);
  /// Waits until all that was sent is durable.
  Status Flush();

  Mark sent() const { return sent_; }
  Mark durable() const { return durable_; }
  /// Only of a primary-key table.
  const KeyFinder& finder() const { return *finder_; }
  /// How many deletes found no row. It is too low for a user who may not read the table.
  int64_t futile_deletes() const { return futile_deletes_; }

 private:
  struct Chunk {
    RowsPtr rows;
    std::vector<Write> writes;
  };

  Status WaitUntilInFlight(size_t chunks);
  Status CountFutileDeletes(const Chunk& chunk);
  /// For a chunk that needs several writers, or an answer for each row. It waits for them.
  Status SendRowByRow(const Chunk& chunk);
  Status WriteRows(const Chunk& chunk, std::span<const int64_t> rows);
  Result<stream::KeyWriter*> WriterFor(const std::vector<bool>& columns);

  std::shared_ptr<stream::Table> table_;
  std::shared_ptr<stream::LogWriter> appends_;
  std::shared_ptr<stream::KeyWriter> upserts_;
  std::map<std::vector<bool>, std::shared_ptr<stream::KeyWriter>> partial_upserts_;
  std::unique_ptr<KeyFinder> finder_;
  std::unique_ptr<BatchBuilder> builder_;
  std::vector<Write> writes_;
  std::deque<std::pair<stream::PendingWrite, Mark>> in_flight_;
  Mark sent_, durable_;
  int64_t refused_ = 0;
  bool counts_deletes_ = true;
  int64_t futile_deletes_ = 0;
};

}  // namespace tarn::transfer
