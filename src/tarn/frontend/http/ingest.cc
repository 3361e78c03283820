// POST .../rows: what `tarn produce` does, for a request's body.

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "tarn/base/kept_memory.h"
#include "tarn/base/memory_step.h"
#include "tarn/base/text.h"
#include "tarn/frontend/http/call.h"
#include "tarn/service/streams.h"
#include "tarn/textio/spool_buffer.h"
#include "tarn/transfer/loader.h"

namespace tarn {
namespace {

/// The network brings a few KiB at a time. A file's first MiB tells how it spells its values.
constexpr int64_t kIngestPieceBytes = 1 << 20;

/// Each bucket remembers a writer that may retry for days, which is too much for each of many small
/// requests. Their clients can send them again.
service::Retries RetriesOf(const HttpRequest& request) {
  const auto size = ParseNumber<int64_t>(request.Header("content-length"));
  return size && *size <= kIngestPieceBytes ? service::Retries::kNone
                                            : service::Retries::kIdempotent;
}

/// A body on its way into a table. It waits for memory for each piece that it parses. Between
/// pieces it keeps its buffers only if there is memory to spare, so a slow client holds up nobody.
class Upload {
 public:
  Upload(const HttpCall& call, InputOptions options)
      : options_(std::move(options)),
        is_open_ended_(call.request.Header("content-length").empty()),
        is_abandoned_(call.request.is_abandoned),
        piece_(call.deps.scratch) {}

  Status Open(std::shared_ptr<stream::Table> table, const std::string& scratch) {
    writer_bytes_ = static_cast<int64_t>(table->options().writer.buffer_bytes);
    ARROW_ASSIGN_OR_RAISE(loader_, transfer::Loader::Open(std::move(table), options_,
                                                          {nullptr, is_open_ended_, scratch}));
    const auto feed = [this](const auto& piece) { return loader_->Feed(piece); };
    unpacker_ = Unpacker::Make(options_, {feed, feed}, "", scratch);
    return Status::OK();
  }

  Status Take(std::string_view bytes) {
    constexpr Millis kLongestWait(200);
    piece_.Append(bytes);
    received_ += std::ssize(bytes);
    const bool is_full = piece_.size() >= kIngestPieceBytes;
    if (!is_full && !(is_open_ended_ && std::chrono::steady_clock::now() - fed_at_ > kLongestWait))
      return kept_piece_.Keep(2 * piece_.size()) ? Status::OK() : piece_.Spill();
    const auto memory = MemoryStep::Begin(MemoryUse::kUploads, StepBytes(), is_abandoned_);
    if (!memory) return Error(Code::kCancelled, "the server is stopping");
    ARROW_RETURN_NOT_OK(FeedPiece());
    if (kept_state_.Keep(StepBytes())) return Status::OK();
    kept_state_.Release();
    return unpacker_->Suspend() & loader_->Suspend();
  }

  /// `received` is how the body ended.
  HttpResponse Finish(const Status& received) {
    // Even when the server is stopping: the answer has to tell how many rows were written.
    const auto memory = MemoryStep::Begin(MemoryUse::kUploads, StepBytes());
    Status outcome = received.ok() ? FeedPiece() : received;
    outcome = loader_->Finish(outcome.ok() ? unpacker_->Feed("") : outcome);
    HttpResponse answer = AnswerOf(std::move(outcome));
    unpacker_.reset();
    loader_.reset();
    return answer;
  }

 private:
  /// About the most that parsing the next piece takes, with what is held of earlier ones.
  int64_t StepBytes() const {
    // A long row is held as text, as values, in Arrow, and as a batch with its copies.
    const int64_t unfinished = 6 * loader_->unread_bytes() + 2 * unpacker_->awaited_bytes();
    // A small body may be compressed.
    return unfinished +
           std::min(8 * kIngestPieceBytes + 2 * writer_bytes_, (64 << 10) + 32 * received_);
  }

  Status FeedPiece() {
    ARROW_ASSIGN_OR_RAISE(const std::string piece, piece_.Take());
    kept_piece_.Release();
    Status fed = piece.empty() ? Status::OK() : unpacker_->Feed(piece);
    fed_at_ = std::chrono::steady_clock::now();
    return fed;
  }

  HttpResponse AnswerOf(Status outcome) const {
    if (CodeOf(outcome) == Code::kStale) outcome = MakeError(Code::kInvalid, outcome.message());
    // The node that has taken over can take the rows, so the client is to try again.
    if (CodeOf(outcome) == Code::kFenced) outcome = MakeError(Code::kNotLeader, outcome.message());
    const ChangeReader& changes = loader_->reader();
    const transfer::ChunkSender& sender = loader_->sender();
    if (outcome.ok() && changes.rows() < options_.skip) {
      outcome = Error(Code::kInvalid, "skip is {}, but the body has only {} rows", options_.skip,
                      changes.rows());
    }
    Json result{{"rows_written", sender.durable().written()}, {"notes", loader_->Notes()}};
    if (outcome.ok()) return JsonResponse(result);
    result["rows_in_doubt"] = sender.sent().rows - sender.durable().rows;
    return ErrorResponse(outcome, std::move(result));
  }

  const InputOptions options_;
  const bool is_open_ended_;
  const std::function<bool()> is_abandoned_;
  std::unique_ptr<transfer::Loader> loader_;
  std::unique_ptr<Unpacker> unpacker_;
  SpoolBuffer piece_;
  KeptMemory kept_piece_{MemoryUse::kUploads}, kept_state_{MemoryUse::kUploads};
  int64_t writer_bytes_ = 0;
  int64_t received_ = 0;
  std::chrono::steady_clock::time_point fed_at_ = std::chrono::steady_clock::now();
};

}  // namespace

Result<HttpResponse> PostRows(const HttpCall& call) {
  ARROW_ASSIGN_OR_RAISE(
      auto table,
      service::OpenForWriting(call.context(), call.path, RetriesOf(call.request)).Run());
  ARROW_ASSIGN_OR_RAISE(InputOptions options, InputOptions::From(call.parameters));
  const auto upload = std::make_shared<Upload>(call, std::move(options));
  ARROW_RETURN_NOT_OK(upload->Open(std::move(table), call.deps.scratch));
  if (call.request.Header("content-type").starts_with("multipart/form-data"))
    return upload->Finish(Error(Code::kInvalid, "send the file as the body, not in a form"));
  return HttpResponse{.take = std::bind_front(&Upload::Take, upload),
                      .finish = std::bind_front(&Upload::Finish, upload)};
}

}  // namespace tarn
