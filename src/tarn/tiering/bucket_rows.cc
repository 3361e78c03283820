#include "tarn/tiering/bucket_rows.h"

#include <arrow/record_batch.h>

#include "tarn/tiering/log_rows.h"

namespace tarn {
namespace {

class ChangeReader {
 public:
  ChangeReader(std::shared_ptr<const TieredStream> stream, BucketId bucket, Offset from, Offset to)
      : stream_(std::move(stream)),
        decoder_(stream_->table),
        bucket_(bucket),
        offset_(from),
        end_(to) {}

  Result<LakeRows> Next() {
    constexpr size_t kReadBytes = 2 << 20;
    while (offset_ < end_) {
      if (next_ == batches_.size()) {
        ARROW_ASSIGN_OR_RAISE(bytes_, stream_->buckets.at(bucket_).log->Read(offset_, kReadBytes));
        ARROW_ASSIGN_OR_RAISE(batches_, SplitBatches(bytes_));
        if (batches_.empty()) return Error(Code::kStorage, "the log ends before offset {}", end_);
        next_ = 0;
      }
      const BatchView batch = batches_[next_];
      // A replay from the lake may pass over offsets.
      offset_ = std::max(offset_, batch.base_offset());
      if (batch.count() == 0 || offset_ >= std::min(batch.next_offset(), end_)) {
        offset_ = std::max(offset_, batch.next_offset());
        decoded_ = {};
        ++next_;
        continue;
      }
      if (decoded_.rows == nullptr) {
        if (batch.schema_id() > stream_->table.info.schema_id)
          return Error(Code::kStale, "a column was added as the scan began; try again");
        ARROW_ASSIGN_OR_RAISE(decoded_, decoder_.Decode(batch));
      }
      ARROW_ASSIGN_OR_RAISE(LakeRows piece,
                            decoder_.Piece(batch, decoded_, bucket_.bucket, offset_));
      offset_ += piece.rows->num_rows();
      return piece;
    }
    return LakeRows{};
  }

 private:
  const std::shared_ptr<const TieredStream> stream_;
  LogRowDecoder decoder_;
  const BucketId bucket_;
  Offset offset_;
  const Offset end_;
  std::string bytes_;
  std::vector<BatchView> batches_;
  size_t next_ = 0;
  DecodedBatch decoded_;  ///< Of the next batch, once it is begun.
};

}  // namespace

std::function<Result<LakeRows>()> ReadChanges(std::shared_ptr<const TieredStream> stream,
                                              BucketId bucket, Offset from, Offset to) {
  return [reader = std::make_shared<ChangeReader>(std::move(stream), bucket, from, to)] {
    return reader->Next();
  };
}

Result<RowSource> ReadKeys(std::shared_ptr<const TieredStream> stream, BucketId bucket,
                           int64_t now_ms) {
  ARROW_ASSIGN_OR_RAISE(KeyCursor opened, stream->buckets.at(bucket).keys->OpenCursor());
  return ReadKeys(std::move(stream), bucket, std::move(opened), now_ms);
}

RowSource ReadKeys(std::shared_ptr<const TieredStream> stream, BucketId bucket, KeyCursor keys,
                   int64_t now_ms) {
  return [stream = std::move(stream), cursor = std::make_shared<KeyCursor>(std::move(keys)), bucket,
          now_ms]() -> Result<RowsPtr> {
    if (cursor->AtEnd()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(
        const LakeRows rows,
        LogRowDecoder(stream->table).NextKeys(*cursor, *stream->key_table, bucket.bucket, now_ms));
    return rows.rows;
  };
}

}  // namespace tarn
