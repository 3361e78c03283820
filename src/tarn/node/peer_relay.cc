#include "tarn/node/peer_relay.h"

#include "tarn/model/table_json.h"
#include "tarn/node/peer_errors.h"

namespace tarn {
namespace {

Result<TableTiering::State> TieringStateOf(const pb::PeerTieringResponse& response) {
  TableTiering::State state;
  ARROW_RETURN_NOT_OK(OffsetsFromJson(response.offsets()).Value(&state.progress.offsets));
  if (response.has_snapshot_id()) state.progress.snapshot_id = response.snapshot_id();
  state.progress.dead_letter_rows = response.set_aside_rows();
  state.progress.absent_rows = response.absent_rows();
  state.checked = response.checked();
  state.error = StatusOfMessage(response.error());
  state.warning = response.warning();
  return state;
}

}  // namespace

void PeerRelay::Ask(const TableRecord& table, const Request& request, Done done) {
  pb::PeerTieringRequest message;
  message.set_table(table.info.id);
  message.set_sync(request.sync);
  if (request.compaction) {
    message.set_compact(true);
    message.set_z_order(request.compaction->z_order);
    for (const std::string& column : request.compaction->sort_by) message.add_sort_by(column);
  }
  Attempt(message, table.uuid, 0, done);
}

void PeerRelay::Attempt(const pb::PeerTieringRequest& request, const std::string& uuid,
                        int64_t failing_since_ms, const Done& done) {
  const auto take = [=, this](const Result<pb::PeerTieringResponse>& response) {
    Status status = response.ok() ? StatusOfMessage(response->failure()) : response.status();
    if (response.ok() && (response->uuid() != uuid || CodeOf(status) == Code::kCancelled)) {
      status = Error(Code::kNotLeader, "its tiering has stopped or is moving");
    } else if (response.ok()) {
      auto state = TieringStateOf(*response);
      return state.ok() ? done(status, *std::move(state)) : done(state.status(), std::nullopt);
    }
    const int64_t since_ms = failing_since_ms == 0 ? UptimeMs() : failing_since_ms;
    if (!request.sync() || !Peers::IsAboutOwnership(status) ||
        UptimeMs() - since_ms > peers_.timeout().count())
      return done(WithContext(status, "no node answers for the table's lake"), std::nullopt);
    timers_.PostAfter(Millis(100), [=, this] { Attempt(request, uuid, since_ms, done); });
  };
  const CurrentView::Ptr view = view_.Get();
  const Placement* found = view->tiering.Find(request.table());
  const Member* node = found == nullptr ? nullptr : view->NodeOf(found->slots.data());
  if (node == nullptr)
    return take(Error(Code::kNotLeader, "no node with the role 'tiering' has it"));
  peers_.Send(*node, api::kPeerTiering, request,
              request.sync() ? Millis(std::chrono::days(1)) : std::chrono::seconds(5), take);
}

void PeerRelay::Answer(const std::shared_ptr<TableTiering>& tiering, const std::string& uuid,
                       const pb::PeerTieringRequest& request,
                       std::function<void(const pb::PeerTieringResponse&)> reply) {
  const auto done = [tiering, uuid, reply = std::move(reply)](const Status& status) {
    const TableTiering::State state = tiering->state();
    pb::PeerTieringResponse response;
    response.set_uuid(uuid);
    PutError(status, response.mutable_failure());
    if (state.progress.snapshot_id) response.set_snapshot_id(*state.progress.snapshot_id);
    response.set_offsets(OffsetsToJson(state.progress.offsets));
    response.set_set_aside_rows(state.progress.dead_letter_rows);
    response.set_absent_rows(state.progress.absent_rows);
    response.set_checked(state.checked);
    PutError(state.error, response.mutable_error());
    response.set_warning(state.warning);
    reply(response);
  };
  if (request.compact()) {
    return tiering->CompactHere({.full = true,
                                 .sort_by = {request.sort_by().begin(), request.sort_by().end()},
                                 .z_order = request.z_order()},
                                done);
  }
  request.sync() ? tiering->SyncHere(done) : done(Status::OK());
}

}  // namespace tarn
