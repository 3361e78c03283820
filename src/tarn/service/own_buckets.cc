#include "tarn/service/own_buckets.h"

#include <atomic>

#include "tarn/service/backend.h"
#include "tarn/service/keys.h"
#include "tarn/service/logs.h"

namespace tarn::service {
namespace {

/// Any version but 0 encodes keys as the table does.
constexpr int kOwnKeyVersion = 1;

/// For a caller without a connection. It asks for more only when it can take more.
class AlwaysReady final : public BackPressure {
 public:
  bool HasCapacity() const override { return true; }
};

class OwnBucketServer final : public stream::BucketServer {
 public:
  OwnBucketServer(Context context, Millis timeout)
      : context_(std::move(context)), timeout_(timeout) {
    if (context_.client == nullptr) context_.client = std::make_shared<AlwaysReady>();
  }

  void Write(const stream::WriteRequest& request, Done<stream::WriteOutcomes> done) override {
    std::vector<BucketRecords> batches;
    std::vector<BucketId> buckets;
    for (const auto& [bucket, bytes] : request.batches) {
      batches.push_back({bucket, SharedBytes::CopyOf(bytes).CountedAsReceived()});
      buckets.push_back(bucket);
    }
    auto reply = [buckets = std::move(buckets),
                  done = InTime(std::move(done))](const PerBucket<Offset>& offsets) {
      stream::WriteOutcomes outcomes;
      for (size_t i = 0; i < buckets.size(); ++i) outcomes[buckets[i]] = offsets[i].status();
      done(std::move(outcomes));
    };
    if (request.has_keys) {
      Put(context_,
          {.table_id = request.table,
           .key_version = kOwnKeyVersion,
           .targets = request.targets,
           .buckets = std::move(batches)},
          std::move(reply));
    } else {
      Append(context_, request.table, batches, request.acks == -1, std::move(reply));
    }
  }

  void Fetch(const stream::FetchRequest& request,
             Done<std::vector<stream::Fetched>> done) override {
    FetchRequest fetch{.max_bytes = request.max_bytes,
                       .min_bytes = request.min_bytes,
                       .max_wait = request.max_wait};
    FetchRequest::TablePart& part = fetch.tables.emplace_back(request.table);
    if (!request.projection.empty()) part.projection = request.projection;
    for (const stream::FetchRequest::Bucket& bucket : request.buckets)
      part.buckets.push_back({bucket.id, bucket.offset, bucket.max_bytes});
    auto reply = [asked = request.buckets,
                  done = InTime(std::move(done), request.max_wait, true)](FetchResults results) {
      std::vector<stream::Fetched> fetched;
      for (size_t i = 0; i < asked.size(); ++i) {
        stream::Fetched& out = fetched.emplace_back(asked[i].id, results[i].status());
        if (!out.status.ok()) continue;
        out.end = results[i]->durable_offset;
        out.records = Joined(results[i]->records);
      }
      done(std::move(fetched));
    };
    service::Fetch(context_, std::move(fetch), std::move(reply));
  }

  void Lookup(const stream::LookupRequest& request, Done<stream::Values> done) override {
    const auto keys =
        std::make_shared<const std::vector<std::string>>(request.keys.begin(), request.keys.end());
    LookupRequest lookup{request.table, kOwnKeyVersion, {}, keys};
    lookup.buckets.push_back({request.bucket, {keys->begin(), keys->end()}});
    service::Lookup(context_, std::move(lookup), false,
                    [done = InTime(std::move(done))](PerBucket<FoundRows> found) {
                      done(std::move(found[0]));
                    });
  }

  void ListOffsets(const stream::OffsetsRequest& request, Done<stream::Offsets> done) override {
    std::vector<BucketId> buckets;
    buckets.reserve(request.buckets.size());
    for (const BucketNumber bucket : request.buckets)
      buckets.push_back({request.partition, bucket});
    auto reply = [asked = request.buckets,
                  done = InTime(std::move(done))](const Result<PerBucket<Offset>>& found) {
      if (!found.ok()) return done(found.status());
      stream::Offsets offsets;
      for (size_t i = 0; i < asked.size(); ++i) {
        const Result<Offset>& offset = (*found)[i];
        if (!offset.ok()) return done(offset.status());
        offsets[asked[i]] = *offset;
      }
      done(std::move(offsets));
    };
    service::ListOffsets(context_, request.table, std::move(buckets), request.spec)
        .Start(std::move(reply));
  }

 private:
  /// What passes an answer on to `done`, unless the time is up first: a write waits for as long as
  /// its journal hangs. It does so on a worker, since `done` may wait for its caller's lock, and
  /// the journal's thread must not. A fetch's rows come on a worker already, and must not pile up
  /// in the workers' queue.
  template <typename T>
  Done<T> InTime(Done<T> done, Millis own_wait = {}, bool is_fetch = false) const {
    const auto finish = [done = std::make_shared<Done<T>>(std::move(done)),
                         is_done = std::make_shared<std::atomic<bool>>(false)](Result<T> answer) {
      if (!is_done->exchange(true)) (*done)(std::move(answer));
    };
    Executor& workers = context_.backend.workers;
    const Executor::Timer timer = workers.PostAfter(timeout_ + own_wait, [finish] {
      finish(Error(Code::kTimeout, "the node gave no answer in time"));
    });
    return [finish, timer, is_fetch, &workers](Result<T> answer) {
      workers.Cancel(timer);
      if (is_fetch) return finish(std::move(answer));
      workers.Post([finish, answer = std::move(answer)]() mutable { finish(std::move(answer)); });
    };
  }

  Context context_;
  const Millis timeout_;
};

}  // namespace

std::unique_ptr<stream::BucketServer> OwnBuckets(Context context, Millis timeout) {
  return std::make_unique<OwnBucketServer>(std::move(context), timeout);
}

}  // namespace tarn::service
