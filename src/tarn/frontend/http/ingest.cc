// POST .../rows: what `tarn produce` does, for a request's body.

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/frontend/http/call.h"
#include "tarn/service/streams.h"
#include "tarn/transfer/loader.h"

namespace tarn {
namespace {

constexpr size_t kIngestPieceBytes = 1 << 20;

/// Each bucket remembers a writer that may retry for days, which is too much for each of many small
/// requests. Their clients can send them again.
service::Retries RetriesOf(const HttpRequest& request) {
  const auto size = ParseNumber<size_t>(request.Header("content-length"));
  return size && *size <= kIngestPieceBytes ? service::Retries::kNone
                                            : service::Retries::kIdempotent;
}

/// The network brings a few KiB at a time. A file's first MiB tells how it spells its values.
Status FeedBody(const HttpRequest& request, Unpacker& unpacker) {
  constexpr Millis kLongestWait(200);
  std::string piece;
  auto since = std::chrono::steady_clock::now();
  const auto feed = [&] {
    since = std::chrono::steady_clock::now();
    return piece.empty() ? Status::OK() : unpacker.Feed(std::exchange(piece, {}));
  };
  const bool is_open_ended = request.Header("content-length").empty();
  ARROW_RETURN_NOT_OK(request.read_body([&](std::string_view bytes) {
    piece += bytes;
    const bool is_late = is_open_ended && std::chrono::steady_clock::now() - since > kLongestWait;
    return piece.size() >= kIngestPieceBytes || is_late ? feed() : Status::OK();
  }));
  ARROW_RETURN_NOT_OK(feed());
  return unpacker.Feed("");
}

}  // namespace

Result<HttpResponse> PostRows(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(
      auto table,
      service::OpenForWriting(call.context(), call.path, RetriesOf(call.request)).Run());
  ARROW_ASSIGN_OR_RAISE(const InputOptions options, InputOptions::From(call.parameters));
  const bool is_open_ended = call.request.Header("content-length").empty();
  ARROW_ASSIGN_OR_RAISE(const auto loader,
                        transfer::Loader::Open(std::move(table), options,
                                               {nullptr, is_open_ended, call.deps.scratch}));
  const auto feed = [&](const auto& piece) { return loader->Feed(piece); };
  Status outcome = loader->Finish(
      FeedBody(call.request, *Unpacker::Make(options, {feed, feed}, "", call.deps.scratch)));
  if (CodeOf(outcome) == Code::kStale) outcome = MakeError(Code::kInvalid, outcome.message());
  // The node that has taken over can take the rows, so the client is to try again.
  if (CodeOf(outcome) == Code::kFenced) outcome = MakeError(Code::kNotLeader, outcome.message());
  const ChangeReader& changes = loader->reader();
  const transfer::ChunkSender& sender = loader->sender();
  if (outcome.ok() && changes.rows() < options.skip) {
    outcome = Error(Code::kInvalid, "skip is {}, but the body has only {} rows", options.skip,
                    changes.rows());
  }
  Json result{{"rows_written", sender.durable().written()}, {"notes", loader->Notes()}};
  if (outcome.ok()) return JsonResponse(result);
  result["rows_in_doubt"] = sender.sent().rows - sender.durable().rows;
  return ErrorResponse(outcome, std::move(result));
}

}  // namespace tarn
