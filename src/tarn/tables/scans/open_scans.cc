#include "tarn/tables/scans/open_scans.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "tarn/base/kept_memory.h"
#include "tarn/base/memory_step.h"

namespace tarn {

struct OpenScans::KeptPage {
  static std::shared_ptr<const KeptPage> Of(const ScanPage& given) {
    auto kept = std::make_shared<KeptPage>();
    if (!kept->memory.Keep(std::ssize(given.rows))) return nullptr;
    kept->page = given;
    return kept;
  }

  KeptMemory memory{MemoryUse::kResponses};
  ScanPage page;
};

Result<int64_t> OpenScans::Add(const TablePath& table, RowSource rows, const Connection& by) {
  const Key key{table, random_.NextId()};
  std::shared_ptr<Scan> orphan;  // It is freed outside the lock.
  {
    const MutexLock lock(mutex_);
    if (scans_.size() >= kMaxScans) {
      const auto found = std::ranges::find_if(
          scans_, [](const auto& entry) { return entry.second->read_by.expired(); });
      if (found == scans_.end())
        return Error(Code::kTooManyScanners, "{} scans are open already; try again", kMaxScans);
      orphan = std::move(scans_.extract(found).mapped());
      timers_.Cancel(orphan->timer);
    }
    Scan& scan = *(scans_[key] = std::make_shared<Scan>());
    scan.mutex.AssumeHeld();  // No other thread has the scan yet.
    scan.rows = std::move(rows);
    scan.read_by = by;
  }
  Touch(key, false, by);
  return key.second;
}

std::shared_ptr<OpenScans::Scan> OpenScans::Touch(const Key& key, bool busy, const Connection& by) {
  const MutexLock lock(mutex_);
  const auto found = scans_.find(key);
  if (found == scans_.end()) return nullptr;
  found->second->read_by = by;
  Executor::Timer& timer = found->second->timer;
  timers_.Cancel(timer);
  if (!busy) timer = timers_.PostAfter(idle_time_, [this, key] { Close(key.first, key.second); });
  return found->second;
}

Result<ScanPage> OpenScans::Fill(Scan& scan) const {
  constexpr int64_t kPageBytes = 2 << 20;
  constexpr size_t kMostPieces = 4096;
  constexpr Millis kLongest(500);
  const int64_t started_ms = clock_.NowMs();
  arrow::RecordBatchVector pieces;
  ScanPage page;
  for (int64_t bytes = 0; !page.at_end && bytes < kPageBytes && pieces.size() < kMostPieces;) {
    ARROW_ASSIGN_OR_RAISE(RowsPtr rows, scan.rows());
    page.at_end = rows == nullptr;
    if (rows != nullptr && rows->num_rows() > 0)
      bytes += BytesOf(*pieces.emplace_back(std::move(rows)));
    if (clock_.Since(started_ms) > kLongest) break;
  }
  if (pieces.empty()) return page;
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConcatenateRows(pieces));
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = 128;
  ARROW_ASSIGN_OR_RAISE(const auto message, arrow::ipc::SerializeRecordBatch(*rows, options));
  page.rows = message->ToString();
  return page;
}

Result<ScanPage> OpenScans::Read(const TablePath& table, int64_t id, int64_t sequence,
                                 const Connection& by) {
  const std::shared_ptr<Scan> scan = Touch({table, id}, true, by);
  if (scan == nullptr) {
    return Error(Code::kUnknownScanner,
                 "the scan has ended, was idle for longer than scan.idle-time, or is from before a "
                 "restart or a lost connection; start again");
  }
  const MutexLock lock(scan->mutex);
  Result<ScanPage> page;
  if (sequence == scan->next_sequence) {
    scan->last = nullptr;
    // A page is held as rows, as one batch, as a message, and in its answer.
    const auto memory = MemoryStep::Begin(
        MemoryUse::kResponses,
        scan->page_bytes == 0 ? UnknownStepBytes(MemoryUse::kResponses) : 4 * scan->page_bytes);
    page = Fill(*scan);
    if (page.ok()) {
      scan->page_bytes = std::max<int64_t>(scan->page_bytes, std::ssize(page->rows));
      ++scan->next_sequence;
      scan->last = KeptPage::Of(*page);
    }
  } else if (sequence < 0 || sequence + 1 != scan->next_sequence) {
    page = Error(Code::kInvalidScan, "read {} of the scan came, but {} is next", sequence,
                 scan->next_sequence);
  } else if (scan->last == nullptr) {
    page = Error(Code::kUnknownScanner,
                 "the scan's last rows were lost on their way, and 'memory.limit' left no room to "
                 "keep them; start again");
  } else {
    page = scan->last->page;
  }
  page.ok() ? void(Touch({table, id}, false, by)) : Close(table, id);
  return page;
}

void OpenScans::Close(const TablePath& table, int64_t id) {
  MutexLock lock(mutex_);
  const auto scan = scans_.extract({table, id});
  if (scan) timers_.Cancel(scan.mapped()->timer);
  lock.unlock();
}

}  // namespace tarn
