#include "tarn/cluster/peers.h"

#include <thread>

#include "tarn/cluster/etcd_keys.h"

namespace tarn {
namespace {

Status HasNoOwner(const BucketKey& bucket) {
  return Error(Code::kNotLeader, "no node serves {} at present; see `tarn cluster status`",
               bucket.ToString());
}

/// A cursor on another node, which is closed there when this goes.
struct FarCursor {
  ~FarCursor() {
    const auto open = network.lock();
    if (!has_more || open == nullptr) return;
    next.set_close(true);
    open->Send(owner.peer_address, api::kPeerKeys.key, 0, next, Peers::kTimeout,
               [](const auto&) {});
  }

  std::weak_ptr<client::Network> network;
  Member owner;
  pb::PeerKeysRequest next;
  bool has_more = false;
};

}  // namespace

Peers::Peers(NodeSession& session, const CurrentView& view,
             std::shared_ptr<client::Network> network, Millis timeout)
    : session_(session), view_(view), timeout_(timeout), network_(std::move(network)) {}

std::shared_ptr<client::Network> Peers::Network() const {
  const MutexLock lock(mutex_);
  return network_;
}

void Peers::Close() {
  std::shared_ptr<client::Network> closing;  // Its thread may be waiting for the lock.
  const MutexLock lock(mutex_);
  closing.swap(network_);
}

bool Peers::IsAboutOwnership(const Status& status) {
  const Code code = CodeOf(status);
  return IsUnavailable(status) || code == Code::kNetwork || code == Code::kTimeout;
}

Status Peers::CheckWorthWaiting(int32_t node) const {
  if (stop_) return Error(Code::kCancelled, "the server is stopping");
  if (view_.Get()->members.contains(node)) return Status::OK();
  return Error(Code::kNotLeader, "node {} has left the cluster", node);
}

Status Peers::Persist(const std::function<Status(const ClusterView&)>& attempt) {
  const int64_t deadline = UptimeMs() + timeout_.count();
  for (Millis pause(5);; pause = std::min(2 * pause, Millis(200))) {
    if (stop_) return Error(Code::kCancelled, "the server is stopping");
    if (!HasLease()) return Error(Code::kNotLeader, "this node has lost touch with etcd");
    Status status = attempt(*view_.Get());
    if (!IsAboutOwnership(status) || UptimeMs() > deadline) return status;
    std::this_thread::sleep_for(pause);
  }
}

template <typename Request, typename Response>
Result<Response> Peers::CallOwner(const BucketKey& bucket, Api<Request, Response> api,
                                  Request request, Member* owner) {
  ToMessage(bucket, request.mutable_bucket());
  Response response;
  ARROW_RETURN_NOT_OK(Persist([&](const ClusterView& view) {
    const Member* node = view.NodeOf(view.SlotOf(bucket));
    if (node == nullptr) return HasNoOwner(bucket);
    if (owner != nullptr) *owner = *node;
    return Call(*node, api, request).Value(&response);
  }));
  return response;
}

Result<std::string> Peers::Read(const BucketKey& bucket, Offset offset, size_t max_bytes) {
  pb::PeerReadRequest request;
  request.set_offset(offset);
  request.set_max_bytes(static_cast<int64_t>(max_bytes));
  ARROW_ASSIGN_OR_RAISE(auto response, CallOwner(bucket, api::kPeerRead, std::move(request)));
  return std::move(*response.mutable_batches());
}

Result<Offset> Peers::OffsetAt(const BucketKey& bucket, int64_t timestamp) {
  pb::PeerReadRequest request;
  request.set_timestamp(timestamp);
  ARROW_ASSIGN_OR_RAISE(const auto response, CallOwner(bucket, api::kPeerRead, std::move(request)));
  return Offset(response.offset());
}

Result<std::map<BucketKey, LogExtent>> Peers::ExtentsOf(std::vector<BucketKey> buckets) {
  std::map<BucketKey, LogExtent> extents;
  ARROW_RETURN_NOT_OK(Persist([&](const ClusterView& view) -> Status {
    std::map<const Member*, pb::PeerExtentsRequest> requests;
    for (const BucketKey& bucket : buckets) {
      const Member* node = view.NodeOf(view.SlotOf(bucket));
      if (node == nullptr) return HasNoOwner(bucket);
      ToMessage(bucket, requests[node].add_buckets());
    }
    for (const auto& [node, request] : requests) {
      ARROW_ASSIGN_OR_RAISE(const auto response, Call(*node, api::kPeerExtents, request));
      for (const pb::PbExtent& extent : response.extents())
        extents[FromMessage(extent.bucket())] = {Offset(extent.start()), Offset(extent.durable()),
                                                 Offset(extent.end())};
    }
    std::erase_if(buckets, [&](const BucketKey& bucket) { return extents.contains(bucket); });
    return buckets.empty() ? Status::OK() : HasNoOwner(buckets[0]);
  }));
  return extents;
}

Status Peers::Correct(const BucketKey& bucket, Offset since, const KeyValues& values) {
  pb::PeerCorrectKeysRequest request;
  request.set_since(since);
  for (const auto& [key, value] : values) {
    pb::PbKeyCorrection& correction = *request.add_corrections();
    correction.set_key(key);
    if (value) correction.set_value(*value);
  }
  return CallOwner(bucket, api::kPeerCorrectKeys, std::move(request)).status();
}

Result<KeyCursor> Peers::OpenCursor(const BucketKey& bucket) {
  const auto far = std::make_shared<FarCursor>();
  ARROW_ASSIGN_OR_RAISE(const auto opened, CallOwner(bucket, api::kPeerKeys, {}, &far->owner));
  far->network = Network();
  far->next.set_cursor(opened.cursor());
  far->has_more = true;
  const auto pages = [this, far]() -> Result<KeyCursor::Page> {
    KeyCursor::Page page;
    while (far->has_more && page.empty()) {
      auto response = Call(far->owner, api::kPeerKeys, far->next);
      ARROW_RETURN_NOT_OK(Recode(response.status(), Code::kStorage,
                                 fmt::format("cannot read keys from node {}", far->owner.id)));
      far->next.set_page(far->next.page() + 1);
      far->has_more = response->has_more();
      for (int i = 0; i < std::min(response->keys_size(), response->values_size()); ++i)
        page.emplace_back(std::move(*response->mutable_keys(i)),
                          std::move(*response->mutable_values(i)));
    }
    return page;
  };
  return KeyCursor::Over(pages, Offset(opened.offset()), opened.rows());
}

Result<FoundValues> Peers::Get(const BucketKey& bucket, std::span<const std::string_view> keys,
                               size_t& capacity) {
  pb::PeerLookupRequest request;
  for (const std::string_view key : keys) request.add_keys(key);
  request.set_max_bytes(capacity);
  ARROW_ASSIGN_OR_RAISE(auto response, CallOwner(bucket, api::kPeerLookup, std::move(request)));
  if (response.values_size() != std::ssize(keys))
    return Error(Code::kNetwork, "the owner of {} left keys out of its answer", bucket.ToString());
  FoundValues values;
  for (std::string& value : *response.mutable_values()) {
    capacity -= std::min(capacity, value.size());
    values.push_back(value.empty() ? std::nullopt : std::optional(std::move(value)));
  }
  return values;
}

Result<std::vector<std::string>> Peers::GetByPrefix(const BucketKey& bucket,
                                                    std::string_view prefix, size_t max_bytes) {
  pb::PeerLookupRequest request;
  request.set_prefix(prefix);
  request.set_max_bytes(max_bytes);
  ARROW_ASSIGN_OR_RAISE(auto response, CallOwner(bucket, api::kPeerLookup, std::move(request)));
  return std::vector<std::string>(std::move_iterator(response.mutable_values()->begin()),
                                  std::move_iterator(response.mutable_values()->end()));
}

Status Peers::KeepTogether(const BucketKey& bucket) {
  if (view_.Get()->together.contains(bucket.owner())) return Status::OK();
  return session_.Apply({etcd_key::Together(bucket.owner()), ""});
}

}  // namespace tarn
