#pragma once

#include <atomic>

#include "tarn/paimon/draft.h"

namespace tarn::paimon {

/// What the writers of all modes share: a round's draft, and its commit.
class RoundWriter : public LakeWriter {
 public:
  Result<CommitResult> Commit(const LakeMark& mark) override;
  void Discard() override { draft_.Discard(); }

 protected:
  RoundWriter(const TableState& state, const std::atomic<bool>& stop);

  /// Definition::Stored, which also moves the watermark.
  Result<RowsPtr> Take(const arrow::RecordBatch& rows);
  /// The first of `count` sequence numbers that the slot has not used.
  int64_t TakeSequences(const Slot& slot, int64_t count);

  const TableState& state_;
  const std::atomic<bool>& stop_;
  Draft draft_;
  const Definition& table_;

 private:
  const int64_t version_;
  std::map<Slot, int64_t> next_sequences_;
};

/// For a table with no primary key.
std::unique_ptr<LakeWriter> MakeAppendWriter(const TableState& state,
                                             const std::atomic<bool>& stop);

}  // namespace tarn::paimon
