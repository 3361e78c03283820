#include "tarn/tables/lakes/key_comparison.h"

#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_order.h"
#include "tarn/lake/stopping.h"
#include "tarn/model/partition_name.h"
#include "tarn/record/bucketing.h"
#include "tarn/record/key_buckets.h"
#include "tarn/tables/lakes/stored_rows.h"

namespace tarn {
namespace {

/// A position in stored rows that are sorted by bucket and key.
class StoredRowCursor {
 public:
  explicit StoredRowCursor(RowSource sorted) : sorted_(std::move(sorted)) {}

  /// Whether there is another row of this bucket. Those of earlier buckets are passed over.
  Result<bool> HasRow(int64_t number) {
    while (sorted_) {
      if (rows_ == nullptr || row_ == rows_->num_rows()) {
        ARROW_ASSIGN_OR_RAISE(rows_, sorted_());
        row_ = 0;
        if (rows_ == nullptr) sorted_ = nullptr;
      } else if (BucketNumberAt(*rows_, row_) < number) {
        ++row_;
      } else {
        return BucketNumberAt(*rows_, row_) == number;
      }
    }
    return false;
  }

  /// Moves forward to a key, and gives its value if there is one.
  Result<std::optional<std::string_view>> Seek(int64_t number, std::string_view wanted) {
    for (;; Next()) {
      ARROW_ASSIGN_OR_RAISE(const bool has_row, HasRow(number));
      if (!has_row || key() > wanted) return std::optional<std::string_view>();
      if (key() == wanted) return std::optional(value());
    }
  }

  std::string_view key() const { return StoredBytes(*rows_, kStoredKey, row_); }
  std::string_view value() const { return StoredBytes(*rows_, kStoredValue, row_); }
  void Next() { ++row_; }

 private:
  RowSource sorted_;
  RowsPtr rows_;
  int64_t row_ = 0;
};

/// Walks the lake's rows, which are sorted by bucket and key, beside each bucket's keys.
class KeyComparison {
 public:
  /// `base` may be null. With `is_rounded`, the keys may have digits that the lake's oldest rows
  /// lack, which is no change of another engine's.
  KeyComparison(KeyTablePtr table, RowSource head, RowSource base, bool is_rounded)
      : table_(std::move(table)), head_(std::move(head)), is_rounded_(is_rounded) {
    if (base) base_.emplace(std::move(base));
  }

  /// For one bucket after another. The lake stands at the offset `since`.
  Status Correct(int64_t number, const TieredStream::Bucket& bucket, Offset since,
                 const std::atomic<bool>& stop) {
    constexpr size_t kBytesAtOnce = 4 << 20;
    const auto flush = [&] {
      bytes_ = 0;
      if (!found_.empty() && bucket.record->dropped) {
        return Error(Code::kInvalidTable,
                     "another engine has changed rows of partition '{}', which is dropped, so its "
                     "keys cannot follow. Bring it back with ADD PARTITION, and drop it again once "
                     "tiering works",
                     bucket.partition);
      }
      return found_.empty() ? Status::OK()
                            : bucket.keys->Correct(table_, since, std::exchange(found_, {}));
    };
    KeyBucket& keys = *bucket.keys;
    bucket_ = keys.log().key().id.bucket;
    partition_ = bucket.partition;
    number_ = number;
    ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, keys.OpenCursor());
    // The base tells what was written before the cursor was opened.
    if (base_) since = cursor.offset();
    KeyCursor::Page page;
    while (!cursor.AtEnd()) {
      ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
      size_t page_bytes = 0;
      page.clear();
      ARROW_RETURN_NOT_OK(cursor.Next([&](std::string_view key, std::string_view value) {
        page.emplace_back(key, value);
        return (page_bytes += key.size() + value.size()) < kBytesAtOnce;
      }));
      for (const auto& [key, value] : page) {
        ARROW_RETURN_NOT_OK(Compare(key, value));
        if (bytes_ >= kBytesAtOnce) ARROW_RETURN_NOT_OK(flush());
      }
    }
    for (bool has_row = true; has_row;) {
      ARROW_ASSIGN_OR_RAISE(has_row, head_.HasRow(number));
      if (has_row) ARROW_RETURN_NOT_OK(TakeNewRow());
      if (bytes_ >= kBytesAtOnce) ARROW_RETURN_NOT_OK(flush());
    }
    return flush();
  }

 private:
  using Value = std::optional<std::string_view>;

  /// Notes the next row of the lake as the new value of its key, which has `own`.
  Status TakeRow(Value own) {
    ARROW_RETURN_NOT_OK(Note(head_.key(), own, head_.value()));
    head_.Next();
    return Status::OK();
  }

  /// As TakeRow, for a key that the bucket lacks. In another bucket than its hash gives, lookups
  /// would miss it, and an upsert would give it a second row.
  Status TakeNewRow() {
    const TableDescriptor& table = table_->info().descriptor;
    if (!hash_) ARROW_RETURN_NOT_OK(KeyHash::For(table).Value(&hash_.emplace()));
    ARROW_ASSIGN_OR_RAISE(const Row row, table_->ParseStored(head_.value()));
    ARROW_ASSIGN_OR_RAISE(const BucketNumber home, hash_->BucketOf(row));
    if (home != bucket_ && !(disputes_ && disputes_->OfStoredKey(head_.key(), bucket_))) {
      return Error(Code::kInvalidTable,
                   "a row that was added has {} = {}, and its key belongs in bucket {}; delete it "
                   "from the lake, and write it through Tarn",
                   kBucketColumn, bucket_, home);
    }
    return TakeRow(std::nullopt);
  }

  /// For a key on which the two sides differ. Keys come in order.
  Status Note(std::string_view key, Value own, Value in_lake) {
    if (base_) {
      ARROW_ASSIGN_OR_RAISE(const Value before, base_->Seek(number_, key));
      if (before == in_lake || before.has_value() != own.has_value()) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const bool is_unchanged, own&& before ? IsSame(*own, *before) : true);
      if (!is_unchanged && is_rounded_)
        return Error(Code::kStale, "the lake has times that data format 1 rounded");
      if (!is_unchanged) return Status::OK();
    } else if (own && in_lake && is_rounded_) {
      return Status::OK();
    }
    bytes_ += 64 + key.size() + (in_lake ? in_lake->size() : 0);
    found_[std::string(key)] = in_lake ? std::optional(std::string(*in_lake)) : std::nullopt;
    return Status::OK();
  }

  Status Compare(const std::string& key, const std::string& value) {
    bool is_in_lake = false;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool has_row, head_.HasRow(number_));
      const int order = has_row ? head_.key().compare(key) : 1;
      if (order > 0) break;
      is_in_lake = is_in_lake || order == 0;
      ARROW_ASSIGN_OR_RAISE(const bool is_same, order == 0 ? IsSame(value, head_.value()) : false);
      if (order < 0) {
        ARROW_RETURN_NOT_OK(TakeNewRow());
      } else if (is_same) {
        head_.Next();
      } else {
        ARROW_RETURN_NOT_OK(TakeRow(value));
      }
    }
    if (is_in_lake) return Status::OK();
    // The lake's rows are placed by their values. It says nothing of a row that is kept in another
    // partition than they name, as under a second spelling of that partition's name.
    ARROW_ASSIGN_OR_RAISE(const Row row, table_->ParseStored(value));
    if (!partition_.empty() && namer_.OfRow(row).ValueOr("") != partition_) return Status::OK();
    return Note(key, value, std::nullopt);
  }

  Result<bool> IsSame(std::string_view own, std::string_view in_lake) const {
    if (in_lake == own) return true;
    // The key's value may be in an earlier schema.
    ARROW_ASSIGN_OR_RAISE(const Row row, table_->ParseStored(own));
    ARROW_ASSIGN_OR_RAISE(const std::string latest, table_->ValueOf(row));
    return latest == in_lake;
  }

  const KeyTablePtr table_;
  StoredRowCursor head_;
  std::optional<StoredRowCursor> base_;
  const bool is_rounded_;
  const std::optional<KeyBuckets> disputes_ = KeyBuckets::For(table_->info().descriptor);
  const PartitionNamer namer_{table_->info().descriptor};
  std::optional<KeyHash> hash_;
  std::string partition_;
  BucketNumber bucket_;
  int64_t number_ = 0;
  KeyValues found_;
  size_t bytes_ = 0;
};

}  // namespace

Status TakeOverLakeRows(const Tables::Dependencies& deps, const TieredStream& stream,
                        const ComparedBuckets& buckets, const LakeProgress& head,
                        const LakeProgress* base, const std::atomic<bool>& stop) {
  const TableInfo& info = stream.table.info;
  const auto lake = deps.lakes.CatalogOf(info.descriptor)
                        ->OpenReader({info.path, stream.table.uuid, info.descriptor, info.id});
  WantedBuckets wanted;
  for (const auto& [name, bucket] : buckets) wanted.emplace(name, std::ssize(wanted));
  const auto sorted = [&](const LakeProgress& snapshot) -> Result<RowSource> {
    ARROW_ASSIGN_OR_RAISE(RowSource rows,
                          ReadStoredRows(*lake, snapshot, stream.key_table, wanted));
    return SortRows(std::move(rows), KeysByColumns({kBucketNumber, kStoredKey}),
                    {deps.compaction_context.scratch}, stop);
  };
  ARROW_ASSIGN_OR_RAISE(RowSource head_rows, sorted(head));
  RowSource base_rows;
  if (base != nullptr) ARROW_RETURN_NOT_OK(sorted(*base).Value(&base_rows));
  ARROW_ASSIGN_OR_RAISE(const std::vector<int> rounded, lake->RoundedColumns());
  KeyComparison comparison(stream.key_table, std::move(head_rows), std::move(base_rows),
                           !rounded.empty());
  for (const auto& [name, bucket] : buckets)
    ARROW_RETURN_NOT_OK(
        comparison.Correct(wanted.at(name), *bucket, bucket->Next(head.offsets), stop));
  return Status::OK();
}

}  // namespace tarn
