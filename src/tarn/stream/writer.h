#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/stream/row_router.h"

namespace tarn::stream {

/// The outcome of each batch that holds the rows of a call.
struct PendingWrite {
  /// Blocks until all are known, and gives the first failure.
  Status Wait() const;

  std::vector<std::shared_future<Status>> outcomes;
};

/// Keeps a table's batches by bucket, and encodes, sends and retries them on a thread of its own,
/// which ends while there are none. Thread-safe. fluss/writers.hpp says what it promises.
class Writer {
 public:
  /// The rows of a batch, until it is encoded. A format uses the members that it needs.
  struct Content {
    arrow::RecordBatchVector parts;
    std::unique_ptr<BatchBuilder> builder;  ///< Its rows follow the parts.
    std::string records;
    int32_t count = 0;
  };

  /// What differs between appends and upserts. Called on the writer's thread.
  class Format {
   public:
    virtual ~Format() = default;
    virtual Result<std::string> Encode(Content content) const = 0;
    virtual void Number(std::string& batch, int64_t writer, int32_t sequence) const = 0;
    /// The columns of a partial update.
    virtual std::vector<int32_t> targets() const { return {}; }
  };

  /// Permission to add rows, once there is memory for them. It holds the writer's lock.
  class Appender {
   public:
    /// How many bytes the bucket's open batch still takes, or a new batch if it has none.
    int64_t Capacity(BucketId bucket) const;
    /// Chooses a bucket for rows that have kAnyBucket. It moves on with each call if `rotate`, and
    /// otherwise with each batch.
    BucketId ChooseBucket(BucketId bucket, bool rotate);
    /// The content to add `bytes` of rows to. `out` may be null.
    Content& Add(BucketId bucket, int64_t bytes, PendingWrite* out);

   private:
    friend class Writer;
    Appender(Writer& writer, std::unique_lock<std::mutex> lock)
        : writer_(&writer), lock_(std::move(lock)) {}

    Writer* writer_;
    std::unique_lock<std::mutex> lock_;
  };

  Writer(std::shared_ptr<Table> table, std::unique_ptr<const Format> format);
  ~Writer();

  Result<Appender> LockForAppend();
  Status Flush();

 private:
  struct Batch {
    enum class State { kFilling, kEncoded, kSent, kEnded };

    State state = State::kFilling;
    Instant started;
    Content content;
    std::string bytes;
    int64_t memory = 0;
    std::promise<Status> promise;
    std::shared_future<Status> outcome = promise.get_future();
    bool sealed = false;         ///< It takes no more rows.
    bool numbered = false;       ///< It has its sequence.
    bool sent_as_first = false;  ///< No earlier batch was outstanding when it was last sent.
    int64_t retries = 0;
  };
  using BatchPtr = std::shared_ptr<Batch>;
  using Sent = std::map<BucketId, BatchPtr>;  ///< The batches of a request.

  /// What the threads that get answers hand to ours. It may outlive the writer.
  struct Mailbox {
    struct Reply {
      Sent sent;
      Result<WriteOutcomes> outcomes;
    };

    Mutex mutex;                       ///< Also guards the writer's own state.
    std::condition_variable work;      ///< For the writer's thread.
    std::condition_variable capacity;  ///< For calls that wait for memory.
    std::vector<Reply> replies GUARDED_BY(mutex);
  };
  using Lock = std::unique_lock<std::mutex>;

  // Those that are given the lock let go of it while they work.
  Batch* OpenBatchOf(BucketId bucket) const REQUIRES(mailbox_->mutex);
  void SealAll() REQUIRES(mailbox_->mutex);
  void EnsureThread() REQUIRES(mailbox_->mutex);
  void Run();
  /// Encodes the batches that are full or old enough, and tells if there were any. Lowers `wake` to
  /// when the next will be.
  bool EncodeRipe(Lock& lock, Instant& wake) REQUIRES(mailbox_->mutex);
  void Charge(Batch& batch, int64_t memory) REQUIRES(mailbox_->mutex);
  std::vector<BucketId> WithoutLeader() const REQUIRES(mailbox_->mutex);
  /// Gets the buckets' leaders, and a writer id.
  Status Prepare(Lock& lock, const std::vector<BucketId>& buckets) REQUIRES(mailbox_->mutex);
  /// Tells if there was anything to send.
  bool SendEncoded(Lock& lock) REQUIRES(mailbox_->mutex);
  /// Its answer may come before it returns, so the lock must not be held.
  void SendRequest(NodeId leader, Sent sent);
  void OnReply(const Mailbox::Reply& reply) REQUIRES(mailbox_->mutex);
  void OnOutcome(BucketId bucket, Batch& batch, const Status& status) REQUIRES(mailbox_->mutex);
  void End(Batch& batch, const Status& status) REQUIRES(mailbox_->mutex);
  void RetryLater(const Status& cause) REQUIRES(mailbox_->mutex);
  void GiveUp(const Status& cause) REQUIRES(mailbox_->mutex);
  /// Fails a batch that the server has refused, and those after it in its bucket.
  void Refuse(BucketId bucket, const Batch& batch, const Status& cause) REQUIRES(mailbox_->mutex);
  void DropEnded(BucketId bucket) REQUIRES(mailbox_->mutex);

  const std::shared_ptr<Table> table_;
  const WriterOptions& options_;
  const std::unique_ptr<const Format> format_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();

  /// Only buckets with batches.
  std::map<BucketId, std::deque<BatchPtr>> queues_ GUARDED_BY(mailbox_->mutex);
  /// By partition, for rows with no key.
  std::map<PartitionId, uint32_t> turns_ GUARDED_BY(mailbox_->mutex);
  int64_t memory_ GUARDED_BY(mailbox_->mutex) = 0;
  std::map<BucketId, int32_t> next_sequence_ GUARDED_BY(mailbox_->mutex);
  Instant retry_at_ GUARDED_BY(mailbox_->mutex);
  std::optional<Instant> failing_since_ GUARDED_BY(mailbox_->mutex);
  Status unreported_ GUARDED_BY(mailbox_->mutex);
  /// A failed batch has left a gap in the sequences, so later rows need a new writer id.
  bool has_gap_ GUARDED_BY(mailbox_->mutex) = false;
  bool closing_ GUARDED_BY(mailbox_->mutex) = false;
  bool has_thread_ GUARDED_BY(mailbox_->mutex) = false;
  // Only the writer's thread touches these two.
  std::map<BucketId, NodeId> leaders_;
  std::optional<int64_t> writer_id_;
  std::thread thread_;
};

}  // namespace tarn::stream
