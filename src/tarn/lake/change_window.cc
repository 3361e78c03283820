#include "tarn/lake/change_window.h"

#include <arrow/record_batch.h>

#include "tarn/record/batch.h"

namespace tarn {

void ChangeWindow::Add(const LakeRows& rows, std::vector<std::string> keys) {
  constexpr int64_t kBytesPerKey = 112;
  constexpr int64_t kBytesPerColumn = 768;
  const auto piece = static_cast<uint32_t>(pieces_.size());
  pieces_.push_back(rows.rows);
  memory_bytes_ += BytesOf(*rows.rows) + kBytesPerColumn * rows.rows->num_columns();
  for (uint32_t row = 0; row < keys.size(); ++row) {
    const char change = rows.change_types.empty() ? char{kInsert} : rows.change_types[row];
    // The row after an update replaces whatever its key had, whether the one before is logged or
    // not.
    if (change == kUpdateBefore) continue;
    const int64_t bytes = kBytesPerKey + std::ssize(keys[row]);
    if (last_.insert_or_assign(std::move(keys[row]), Last{piece, row, change == kDelete}).second)
      memory_bytes_ += bytes;
  }
}

Result<ChangeWindow::Net> ChangeWindow::Take() {
  Net net;
  std::vector<std::vector<uint32_t>> is_kept;
  is_kept.reserve(pieces_.size());
  for (const RowsPtr& piece : pieces_) is_kept.emplace_back(piece->num_rows());
  while (!last_.empty()) {
    auto entry = last_.extract(last_.begin());
    const Last last = entry.mapped();
    is_kept[last.piece][last.row] = last.deletes ? 0 : 1;
    (last.deletes ? net.deleted : net.written).push_back(std::move(entry.key()));
  }
  for (size_t i = 0; i < pieces_.size(); ++i) {
    ARROW_RETURN_NOT_OK(SplitRows(std::exchange(pieces_[i], nullptr), is_kept[i], 2,
                                  [&](uint32_t kept, RowsPtr part) {
                                    if (kept == 1) net.rows.push_back(std::move(part));
                                    return Status::OK();
                                  }));
  }
  *this = {};
  return net;
}

}  // namespace tarn
