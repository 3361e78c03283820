#include "tarn/loadgen/latency.h"

#include <future>
#include <thread>

#include "tarn/loadgen/appends.h"
#include "tarn/loadgen/fetches.h"
#include "tarn/stream/log_decoder.h"

namespace tarn::loadgen {
namespace {

struct Delivery {
  client::Instant at;
  Result<pb::FetchLogResponse> response;
};

std::future<Delivery> AwaitRows(client::Session& consumer, const Address& leader,
                                const pb::FetchLogRequest& request) {
  const auto promise = std::make_shared<std::promise<Delivery>>();
  auto delivery = promise->get_future();
  consumer.Send(leader, api::kFetchLog, request,
                consumer.request_timeout() + Millis(request.max_wait_ms()),
                [promise](Result<pb::FetchLogResponse> response) {
                  promise->set_value({client::Now(), std::move(response)});
                });
  return delivery;
}

/// The records of the one bucket that was asked for.
Result<std::string_view> RecordsOf(const Delivery& delivery) {
  ARROW_RETURN_NOT_OK(delivery.response);
  for (const pb::PbFetchLogRespForTable& table : delivery.response->tables_resp()) {
    for (const pb::PbFetchLogRespForBucket& part : table.buckets_resp()) {
      ARROW_RETURN_NOT_OK(ErrorOf(part));
      if (!part.records().empty()) return std::string_view(part.records());
    }
  }
  return std::string_view();
}

/// Returns how long the batch took.
Result<Micros> Deliver(const Target& target, client::Session& consumer, const LatencyPlan& plan,
                       int32_t bucket, std::vector<int64_t>& offsets, const std::string& batch) {
  ARROW_ASSIGN_OR_RAISE(const Address leader,
                        target.table->LeaderOf({.bucket = BucketNumber(bucket)}));
  pb::FetchLogRequest fetch = FetchRequestFor(target, {&bucket, 1}, offsets, {});
  fetch.set_max_wait_ms(static_cast<int32_t>(plan.wait.count()));
  auto append = WriteRequestFor<pb::ProduceLogRequest>(target, plan.acks);
  append.add_buckets_req()->set_bucket_id(bucket);
  append.mutable_buckets_req(0)->set_records(batch);

  std::future<Delivery> awaited = AwaitRows(consumer, leader, fetch);
  std::this_thread::sleep_for(plan.pause);
  const client::Instant sent = client::Now();
  ARROW_ASSIGN_OR_RAISE(const auto answer,
                        target.table->session().Call(api::kProduceLog, append, leader));
  for (const auto& part : answer.buckets_resp()) ARROW_RETURN_NOT_OK(ErrorOf(part));
  for (const client::Instant acknowledged = client::Now();;) {
    const Delivery delivery = awaited.get();
    ARROW_ASSIGN_OR_RAISE(const std::string_view records, RecordsOf(delivery));
    if (!records.empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto batches, stream::WholeBatches(records));
      if (batches.size() != 1 || batches[0].base_offset() != offsets[bucket] ||
          !batches[0].bytes().ends_with(BatchView(batch).body()))
        return Error(Code::kCorrupt, "bucket {} gave other rows than were appended", bucket);
      offsets[bucket] = batches[0].next_offset();
      return Micros(delivery.at - sent);
    }
    if (client::Now() - acknowledged > consumer.request_timeout())
      return Error(Code::kTimeout, "an acknowledged batch did not reach the consumer");
    awaited = AwaitRows(consumer, leader, fetch);
  }
}

}  // namespace

Result<Measurement> AppendToConsumer(const Target& target, const LatencyPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const auto pool, EncodeEvents(target, plan.batch_bytes, 61));
  ARROW_ASSIGN_OR_RAISE(const auto consumer,
                        client::Session::Open(target.table->session().config()));
  ARROW_ASSIGN_OR_RAISE(auto offsets, target.Offsets(OffsetQuery::kLatest));
  Measurement out;
  const Stopwatch watch(target.server_cpu);
  const client::Instant start = client::Now();
  for (int64_t i = 0; i < plan.count && (!plan.duration || client::Now() - start < *plan.duration);
       ++i) {
    if (target.interrupted()) return Interrupted();
    const EncodedBatch& batch = pool[i % pool.size()];
    const auto bucket = static_cast<int32_t>(i % target.buckets());
    ARROW_ASSIGN_OR_RAISE(const Micros taken,
                          Deliver(target, *consumer, plan, bucket, offsets, batch.bytes));
    out.latency.Add(taken);
    out.rows += BatchView(batch.bytes).count();
    out.bytes += std::ssize(batch.bytes);
    out.checksum += batch.checksum;
  }
  watch.Stop(out);
  return out;
}

}  // namespace tarn::loadgen
