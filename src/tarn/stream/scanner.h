#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/stream/log_decoder.h"

namespace tarn {
class KeptMemory;
}

namespace tarn::stream {

/// Reads a table's buckets. It fetches ahead while it holds less than one fetch's worth of bytes,
/// and decodes only what a poll returns. For one thread at a time.
class Scanner {
 public:
  /// `columns` are in any order, and none means all.
  ///
  /// `on_arrival` is for a server's many readers, which poll without waiting. It is called on any
  /// thread, even after the scanner's end, when a poll may have more to return. Such a scanner does
  /// not fetch ahead. It drops rows that arrive when there is no memory to keep them in, and the
  /// next poll then fetches them again, and waits for that.
  Scanner(const std::shared_ptr<Table>& table, const std::vector<int>& columns,
          std::function<void()> on_arrival = nullptr);

  const Table& table() const { return *table_; }

  /// `end` is an offset that the bucket is known to reach.
  Status Subscribe(BucketId bucket, Offset offset, Offset end = {});
  Status Unsubscribe(BucketId bucket);
  Result<Offset> Position(BucketId bucket) const;
  /// The position of each bucket that is subscribed, and the highest end that it was seen to have.
  std::map<BucketId, std::pair<Offset, Offset>> Ranges() const;
  /// How far the buckets of partitions that have gone were short of their ends, in all.
  int64_t unread_offsets() const { return unread_offsets_; }
  /// Of the batches that have been decoded. Columns that the table did not have when it was opened
  /// are left out of them.
  SchemaId newest_schema_id() const { return newest_schema_id_; }

  /// It retries what can be retried, for as long as the table's request timeout. A failure loses
  /// no row: positions move only past rows that are returned.
  Result<std::vector<ScannedRows>> Poll(Millis timeout, int64_t max_rows);

 private:
  struct Subscription {
    Offset position;  ///< Of the next row to return.
    Offset fetch_from;
    uint64_t generation = 0;       ///< What was fetched under another generation is stale.
    bool failed = false;           ///< It is not fetched until its error has been returned.
    int32_t next_batch_bytes = 0;  ///< Known if the server has cut that batch short.
    Offset end;
  };

  /// A batch that has arrived, or why none did.
  struct Arrival {
    BucketId bucket;
    uint64_t generation;
    Result<BatchView> batch;
    std::shared_ptr<const std::vector<Fetched>> owner;
    std::optional<ScannedRows> decoded;
  };

  /// What the threads that get answers hand to ours. It may outlive the scanner.
  struct Mailbox {
    struct Reply {
      NodeId leader;
      std::map<BucketId, uint64_t> generations;
      Result<std::vector<Fetched>> response;
      std::shared_ptr<KeptMemory> memory;
      bool was_dropped = false;

      void KeepOrDrop();
    };

    Mutex mutex;
    std::condition_variable arrived;
    std::vector<Reply> replies GUARDED_BY(mutex);
  };

  Status SendFetches();
  void SendFetch(NodeId leader, const std::vector<BucketId>& buckets);
  Status TakeReply(Mailbox::Reply reply);
  Status TakeBucket(const Fetched& part, Subscription& subscription,
                    const std::shared_ptr<const std::vector<Fetched>>& owner);
  /// Queues an error behind the bucket's rows.
  void Fail(BucketId bucket, const Status& error);
  /// Stops before an error, unless there are no rows to return.
  Status Drain(int64_t max_rows, std::vector<ScannedRows>& out);
  /// Unsubscribes a bucket whose partition has gone. False while others of it are still read.
  bool LetGo(BucketId bucket);
  /// Turns a failure that is worth another try into success.
  Status Forgive(const Status& status);

  const std::shared_ptr<Table> table_;
  LogDecoder decoder_;
  const std::function<void()> on_arrival_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();

  std::map<BucketId, Subscription> subscriptions_;
  uint64_t generations_ = 0;
  std::deque<Arrival> arrivals_;
  int64_t arrived_bytes_ = 0;
  std::set<NodeId> fetching_;
  bool is_fetching_again_ = false;  ///< The poll under way waits for rows that were dropped.
  BucketId last_served_{PartitionId(INT64_MIN)};
  int64_t unread_offsets_ = 0;
  SchemaId newest_schema_id_;
  Instant retry_at_;
  std::optional<Instant> failing_since_;
};

}  // namespace tarn::stream
