#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "tarn/textio/change_reader.h"
#include "tarn/transfer/chunk_sender.h"
#include "tarn/transfer/held_input.h"
#include "tarn/transfer/lake_limits.h"
#include "tarn/transfer/partition_checks.h"

namespace tarn::transfer {

/// Writes an input to a table: what `tarn produce` and the HTTP route share.
///
/// Rows go out as they are read, until a value such as 1.234 has to be guessed. The rest of the
/// input is then read on trial, and nothing more is written if it contradicts the guess.
class Loader {
 public:
  /// Where the input comes from.
  struct Origin {
    /// For a file: gives all of its content once more. Any other input is copied for a trial.
    std::function<Status(const Unpacker::Sink&)> read_again;
    /// A pipe may never end, so its trial ends after a few seconds. A decimal point then stands,
    /// as does what other values have shown. An order of dates that none has shown is refused.
    bool is_open_ended = false;
    std::string spool_directory;
  };

  static Result<std::unique_ptr<Loader>> Open(std::shared_ptr<stream::Table> table,
                                              const InputOptions& options, Origin origin);

  /// As those of ChangeReader. After an error, only Finish may be called.
  Status Feed(std::string_view text);
  Status Feed(const arrow::RecordBatch& batch);
  /// For when the input is silent. It waits until what was sent is durable.
  Status Idle();
  /// Waits likewise, and frees its buffers until it is fed again. An unfinished row waits in a
  /// file.
  Status Suspend();
  /// What it has been fed of rows that are unfinished.
  int64_t unread_bytes() const;
  /// Waits until all is durable, and gives the load's outcome. `fed` is how feeding it ended.
  Status Finish(const Status& fed);

  const TableDescriptor& table() const { return table_->descriptor(); }
  const ChangeReader& reader() const { return *reader_; }
  const ChunkSender& sender() const { return sender_; }
  /// Whether the load ended on a wrong guess, and can be resumed as no row was written under it.
  bool was_stopped_in_time() const { return was_stopped_in_time_; }
  std::vector<std::string> Notes() const;

 private:
  using Clock = std::chrono::steady_clock;

  Loader(InputOptions options, Origin origin);

  Status UseTable(std::shared_ptr<stream::Table> table);
  template <typename Piece>
  Status Take(const Piece& piece);
  Status Send();
  /// Undoes Suspend.
  Status Resume();

  // The reader's target.
  Status AddWrite(const Row& row, bool deletes, const std::vector<bool>& columns);
  Result<std::optional<Row>> FindStored(const Row& key);
  Result<std::optional<TableDescriptor>> Reload();
  /// Makes a failure of the table end the load, whatever its code. The reader then passes it on.
  Status Fatal(const Status& status);

  template <typename Piece>
  Status Try(const Piece& piece);
  Status TryRestOfFile();
  Status EndTrialIfLate();
  Status EndTrial();
  // These end the trial too, and write nothing of what was held.
  Status Contradicted(const Status& cause, std::string_view doubt = "was read the other way");
  Status ContradictedLate(const Status& cause);

  const InputOptions options_;
  const Origin origin_;
  std::shared_ptr<stream::Table> table_;
  std::unique_ptr<PartitionChecks> partitions_;
  std::unique_ptr<LakeLimits> lake_limits_;
  ChunkSender sender_;
  std::unique_ptr<ChangeReader> reader_;
  Status failure_;
  bool may_reload_ = false;   ///< Once for each piece, as it may have been written after an ALTER.
  int64_t dead_letters_ = 0;  ///< The dead letters that the reader has found.
  int64_t deletes_ = 0, deletes_without_partition_ = 0;
  /// The keys of writes that may not be durable. It is kept from the first call of FindStored on.
  std::optional<std::unordered_set<std::string>> unflushed_keys_;

  int64_t fed_ = 0;  ///< Bytes of text, or rows of batches.
  std::unique_ptr<ChangeReader> trial_;
  int tried_ = 0;  ///< The habits of Spelling under which rows may have been written.
  bool was_stopped_in_time_ = false;
  Status error_before_trial_;
  HeldInput held_;
  SpoolBuffer unread_, unread_on_trial_;  ///< Of the two readers, while it is suspended.
  Clock::time_point trial_began_, last_held_;
};

}  // namespace tarn::transfer
