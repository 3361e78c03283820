#pragma once

// Offsets that a log passes over after a recovery, since readers may have seen other rows at them.

#include <cstdint>
#include <string>

namespace tarn {

/// A gap from offset `from` up to `to`. With it the log forgets the sequences of the writers up to
/// `last_old_writer`, as some of their batches may have been lost.
std::string MakeGap(Offset from, Offset to, int64_t last_old_writer, int64_t timestamp);

/// A batch with no rows at the offset before `end`. It takes a reader to `end` from anywhere.
std::string EmptyBatchBefore(Offset end, int64_t timestamp);

/// Replaces each gap among these whole batches with such an empty batch.
void ShowGapsAsEmpty(std::string& batches);

}  // namespace tarn
