#include "tarn/tables/scans/scan_budget.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/record_batch.h>

#include "tarn/base/kept_memory.h"
#include "tarn/base/memory_step.h"

namespace tarn {
namespace {

class BudgetedScan {
 public:
  BudgetedScan(RowSource rows, std::shared_ptr<const int64_t> largest_bytes, Scratch scratch)
      : rows_(std::move(rows)),
        largest_bytes_(std::move(largest_bytes)),
        scratch_(std::move(scratch)) {}

  Result<RowsPtr> Next() {
    const auto memory = MemoryStep::Begin(
        MemoryUse::kScans,
        *largest_bytes_ == 0 ? UnknownStepBytes(MemoryUse::kScans) : StateBytes());
    if (!spilled_.empty()) return TakeSpilled();
    spill_.reset();
    if (unspilled_ != nullptr) return std::exchange(unspilled_, nullptr);
    RowsPtr rows = Read();
    if (rows == nullptr && !outcome_.ok()) return outcome_;
    if (rows == nullptr || kept_.Keep(StateBytes())) return rows;
    memory->GrowTo(StateBytes());
    SpillRest();
    if (rows_ == nullptr || kept_.Insist(StateBytes())) return rows;
    spilled_.clear();
    unspilled_.reset();
    End(Error(Code::kTooManyScanners,
              "other scans hold all the memory that 'memory.limit' leaves for them; try again"));
    return outcome_;
  }

 private:
  /// A reader holds a batch as it is stored, decompressed, and decoded, and maybe a dictionary.
  int64_t StateBytes() const { return (256 << 10) + 4 * *largest_bytes_; }

  /// Null at the end, which `outcome_` then tells about.
  RowsPtr Read() {
    if (rows_ == nullptr) return nullptr;
    Result<RowsPtr> rows = rows_();
    if (rows.ok() && *rows != nullptr) return *std::move(rows);
    End(rows.status());
    return nullptr;
  }

  void End(Status outcome) {
    outcome_ = std::move(outcome);
    rows_ = nullptr;
    kept_.Release();
  }

  /// It stops short of the end if the file grows too long, or the disk too full. Other scans may be
  /// waiting, so it also bounds what it reads only for a filter to drop.
  void SpillRest() {
    constexpr uint64_t kMostBytes = 1 << 30;
    constexpr int kMostBatches = 4096;
    for (int batches = 0; batches < kMostBatches; ++batches) {
      if (spill_ != nullptr && spill_->bytes() >= kMostBytes) break;
      RowsPtr rows = Read();
      if (rows == nullptr) break;
      if (rows->num_rows() > 0 && !Spill(*rows).ok()) {
        unspilled_ = std::move(rows);
        break;
      }
    }
    if (spill_ != nullptr) (void)spill_->Close();  // If this fails, the rows stay in its buffer.
  }

  Status Spill(const arrow::RecordBatch& rows) {
    if (spill_ == nullptr)
      ARROW_RETURN_NOT_OK(SpillFile::Create(scratch_, {.leaves_free_space = true}).Value(&spill_));
    ARROW_ASSIGN_OR_RAISE(const SpillTicket ticket, spill_->Put(rows));
    spilled_.push_back(ticket);
    return Status::OK();
  }

  Result<RowsPtr> TakeSpilled() {
    // After a failure the ticket stays, so that no later call leaves its rows out.
    ARROW_ASSIGN_OR_RAISE(RowsPtr rows, spill_->Get(spilled_.front()));
    spilled_.pop_front();
    return rows;
  }

  RowSource rows_;  ///< Null once it has ended.
  const std::shared_ptr<const int64_t> largest_bytes_;
  const Scratch scratch_;
  KeptMemory kept_{MemoryUse::kScans};
  std::unique_ptr<SpillFile> spill_;
  std::deque<SpillTicket> spilled_;
  RowsPtr unspilled_;  ///< It follows the spilled batches.
  Status outcome_;
};

}  // namespace

RowSource WithinScanBudget(RowSource rows, std::shared_ptr<const int64_t> largest_bytes,
                           Scratch scratch) {
  return [scan = std::make_shared<BudgetedScan>(std::move(rows), std::move(largest_bytes),
                                                std::move(scratch))] { return scan->Next(); };
}

}  // namespace tarn
