#include "tarn/node/peer_forwarder.h"

#include "tarn/node/peer_errors.h"
#include "tarn/service/own_buckets.h"

namespace tarn {
namespace {

using Forward = pb::PeerForwardRequest;
using Forwarded = pb::PeerForwardResponse;

template <typename Message>
pb::PbForwardedBucket& AddPart(Message& message, BucketId bucket) {
  pb::PbForwardedBucket& part = *message.add_buckets();
  part.set_partition(bucket.partition);
  part.set_bucket(bucket.bucket);
  return part;
}

BucketId BucketOfPart(const pb::PbForwardedBucket& part) {
  return {PartitionId(part.partition()), BucketNumber(part.bucket())};
}

/// What replies with an operation's error, or with what `encode` makes of its value.
template <typename T, typename Encode>
stream::BucketServer::Done<T> Replying(PeerForwarder::Reply reply, Encode encode) {
  return [reply = std::move(reply), encode](Result<T> outcome) {
    Forwarded response;
    outcome.ok() ? encode(*outcome, response)
                 : PutError(outcome.status(), response.mutable_error());
    reply(response);
  };
}

void AnswerWrite(stream::BucketServer& server, const Forward& request, PeerForwarder::Reply reply) {
  stream::WriteRequest write{TableId(request.table()),
                             request.operation() == Forward::PUT,
                             {request.columns().begin(), request.columns().end()},
                             request.acks()};
  for (const pb::PbForwardedBucket& part : request.buckets())
    write.batches.emplace_back(BucketOfPart(part), part.records());
  const auto encode = [](const stream::WriteOutcomes& outcomes, Forwarded& response) {
    for (const auto& [bucket, status] : outcomes)
      PutError(status, AddPart(response, bucket).mutable_error());
  };
  server.Write(write, Replying<stream::WriteOutcomes>(std::move(reply), encode));
}

void AnswerFetch(stream::BucketServer& server, const Forward& request, PeerForwarder::Reply reply) {
  stream::FetchRequest fetch{.table = TableId(request.table()),
                             .projection = {request.columns().begin(), request.columns().end()},
                             .max_bytes = request.max_bytes(),
                             .min_bytes = request.min_bytes(),
                             .max_wait = Millis(request.max_wait_ms())};
  for (const pb::PbForwardedBucket& part : request.buckets())
    fetch.buckets.push_back({BucketOfPart(part), Offset(part.offset()), part.max_bytes()});
  const auto encode = [](std::vector<stream::Fetched>& all, Forwarded& response) {
    for (stream::Fetched& fetched : all) {
      pb::PbForwardedBucket& part = AddPart(response, fetched.bucket);
      PutError(fetched.status, part.mutable_error());
      part.set_offset(fetched.end);
      part.set_records(std::move(fetched.records));
    }
  };
  server.Fetch(fetch, Replying<std::vector<stream::Fetched>>(std::move(reply), encode));
}

void AnswerLookup(stream::BucketServer& server, const Forward& request,
                  PeerForwarder::Reply reply) {
  stream::LookupRequest lookup{TableId(request.table())};
  for (const pb::PbForwardedBucket& part : request.buckets()) {
    lookup.bucket = BucketOfPart(part);
    lookup.keys.assign(part.entries().begin(), part.entries().end());
  }
  const auto encode = [bucket = lookup.bucket](stream::Values& values, Forwarded& response) {
    pb::PbForwardedBucket& part = AddPart(response, bucket);
    for (std::optional<std::string>& value : values)
      part.add_entries(std::move(value).value_or(""));
  };
  server.Lookup(lookup, Replying<stream::Values>(std::move(reply), encode));
}

void AnswerOffsets(stream::BucketServer& server, const Forward& request,
                   PeerForwarder::Reply reply) {
  stream::OffsetsRequest list{
      .table = TableId(request.table()),
      .spec = {static_cast<stream::OffsetSpec::Kind>(request.offset_kind()), request.time_ms()}};
  for (const pb::PbForwardedBucket& part : request.buckets()) {
    list.partition = PartitionId(part.partition());
    list.buckets.emplace_back(part.bucket());
  }
  const auto encode = [partition = list.partition](const stream::Offsets& offsets,
                                                   Forwarded& response) {
    for (const auto& [bucket, offset] : offsets)
      AddPart(response, {partition, bucket}).set_offset(offset);
  };
  server.ListOffsets(list, Replying<stream::Offsets>(std::move(reply), encode));
}

}  // namespace

class PeerForwarder::OtherNode final : public stream::BucketServer {
 public:
  OtherNode(PeerForwarder& forwarder, stream::NodeId node, Principal who, Millis timeout)
      : forwarder_(forwarder), node_(node), who_(std::move(who)), timeout_(timeout) {}

  void Write(const stream::WriteRequest& request, Done<stream::WriteOutcomes> done) override {
    Forward message = Begin(request.has_keys ? Forward::PUT : Forward::APPEND, request.table);
    message.set_acks(request.acks);
    message.mutable_columns()->Add(request.targets.begin(), request.targets.end());
    for (const auto& [bucket, bytes] : request.batches) AddPart(message, bucket).set_records(bytes);
    Send(message, std::move(done), [](const pb::PbForwardedBucket& part, auto& outcomes) {
      outcomes[BucketOfPart(part)] = StatusOfMessage(part.error());
    });
  }

  void Fetch(const stream::FetchRequest& request,
             Done<std::vector<stream::Fetched>> done) override {
    Forward message = Begin(Forward::FETCH, request.table);
    message.mutable_columns()->Add(request.projection.begin(), request.projection.end());
    message.set_max_bytes(request.max_bytes);
    message.set_min_bytes(request.min_bytes);
    message.set_max_wait_ms(request.max_wait.count());
    for (const stream::FetchRequest::Bucket& bucket : request.buckets) {
      pb::PbForwardedBucket& part = AddPart(message, bucket.id);
      part.set_offset(bucket.offset);
      part.set_max_bytes(bucket.max_bytes);
    }
    Send(message, std::move(done), [](pb::PbForwardedBucket& part, auto& fetched) {
      fetched.push_back({BucketOfPart(part), StatusOfMessage(part.error()), Offset(part.offset()),
                         std::move(*part.mutable_records())});
    });
  }

  void Lookup(const stream::LookupRequest& request, Done<stream::Values> done) override {
    Forward message = Begin(Forward::LOOKUP, request.table);
    pb::PbForwardedBucket& asked = AddPart(message, request.bucket);
    for (const std::string_view key : request.keys) asked.add_entries(key);
    Send(message, std::move(done), [](pb::PbForwardedBucket& part, auto& values) {
      for (std::string& value : *part.mutable_entries())
        values.push_back(value.empty() ? std::nullopt : std::optional(std::move(value)));
    });
  }

  void ListOffsets(const stream::OffsetsRequest& request, Done<stream::Offsets> done) override {
    Forward message = Begin(Forward::LIST_OFFSETS, request.table);
    message.set_offset_kind(static_cast<int32_t>(request.spec.kind));
    message.set_time_ms(request.spec.time_ms);
    for (const BucketNumber bucket : request.buckets) AddPart(message, {request.partition, bucket});
    Send(message, std::move(done), [](const pb::PbForwardedBucket& part, auto& offsets) {
      offsets[BucketNumber(part.bucket())] = Offset(part.offset());
    });
  }

 private:
  Forward Begin(Forward::Operation operation, TableId table) const {
    Forward message;
    message.set_operation(operation);
    message.set_user(who_.user);
    message.set_host(who_.host);
    message.set_table(table);
    return message;
  }

  /// `take` adds a part of the response, which it may move from, to what `done` gets.
  template <typename T, typename Take>
  void Send(const Forward& message, Done<T> done, Take take) {
    constexpr size_t kFrameHeaderBytes = 64;
    // The node would close the connection, and so fail the requests of other callers too.
    if (const size_t bytes = message.ByteSizeLong() + kFrameHeaderBytes;
        bytes > forwarder_.max_request_bytes_) {
      return done(Error(Code::kTooLarge,
                        "a request of {} bytes is too large for node {}, which takes {}", bytes,
                        node_, forwarder_.max_request_bytes_));
    }
    const CurrentView::Ptr view = forwarder_.view_.Get();
    const auto member = view->members.find(node_);
    if (member == view->members.end())
      return done(Error(Code::kNotLeader, "node {} has left the cluster", node_));
    forwarder_.peers_.Send(
        member->second, api::kPeerForward, message, timeout_ + Millis(message.max_wait_ms()),
        [done = std::move(done), take](Result<Forwarded> response) {
          const Status status =
              response.ok() ? StatusOfMessage(response->error()) : response.status();
          if (!status.ok()) return done(status);
          T answer;
          for (pb::PbForwardedBucket& part : *response->mutable_buckets()) take(part, answer);
          done(std::move(answer));
        });
  }

  PeerForwarder& forwarder_;
  const stream::NodeId node_;
  const Principal who_;
  const Millis timeout_;
};

std::unique_ptr<stream::BucketServer> PeerForwarder::To(stream::NodeId node, const Principal& who,
                                                        Millis timeout) {
  return std::make_unique<OtherNode>(*this, node, who, timeout);
}

void PeerForwarder::Answer(const service::Context& context, const Forward& request, Reply reply) {
  const auto server = service::OwnBuckets(context, Peers::kTimeout);
  switch (request.operation()) {
    case Forward::APPEND:
    case Forward::PUT:
      return AnswerWrite(*server, request, std::move(reply));
    case Forward::FETCH:
      return AnswerFetch(*server, request, std::move(reply));
    case Forward::LOOKUP:
      return AnswerLookup(*server, request, std::move(reply));
    case Forward::LIST_OFFSETS:
      return AnswerOffsets(*server, request, std::move(reply));
  }
}

}  // namespace tarn
