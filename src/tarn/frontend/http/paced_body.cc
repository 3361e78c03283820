#include "tarn/frontend/http/paced_body.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "tarn/base/kept_memory.h"
#include "tarn/base/memory_step.h"
#include "tarn/textio/spool_buffer.h"

namespace tarn {
namespace {

class PacedBody {
 public:
  PacedBody(const HttpCall& call, PieceSizes sizes, HttpResponse::More more)
      : more_(std::move(more)),
        is_abandoned_(call.request.is_abandoned),
        spool_(call.deps.scratch),
        sizes_(sizes) {}

  /// The piece before has been sent when this is called.
  Result<std::optional<std::string>> Next() {
    kept_.Release();
    if (spool_.size() > 0) return NextFromSpool();
    const auto memory = MemoryStep::Begin(MemoryUse::kResponses, step_bytes_, is_abandoned_);
    if (!memory) return Error(Code::kCancelled, "the request has ended");
    ARROW_ASSIGN_OR_RAISE(std::optional<std::string> piece, more_());
    const int64_t size = piece ? std::ssize(*piece) : 0;
    // The rows, their text, and a copy of that.
    step_bytes_ = std::max(kSliceBytes + 3 * size, sizes_ == PieceSizes::kSteady
                                                       ? step_bytes_ / 2
                                                       : UnknownStepBytes(MemoryUse::kResponses));
    if (!piece || size <= kSliceBytes || kept_.Keep(size)) return piece;
    spool_.Append(*piece);
    piece.reset();
    (void)spool_.Spill();  // A full disk stops no read.
    return NextFromSpool();
  }

 private:
  static constexpr int64_t kSliceBytes = 64 << 10;

  Result<std::optional<std::string>> NextFromSpool() {
    ARROW_ASSIGN_OR_RAISE(std::string slice, spool_.Take(kSliceBytes));
    return slice;
  }

  const HttpResponse::More more_;
  const std::function<bool()> is_abandoned_;
  SpoolBuffer spool_;
  const PieceSizes sizes_;
  KeptMemory kept_{MemoryUse::kResponses};
  int64_t step_bytes_ = UnknownStepBytes(MemoryUse::kResponses);
};

}  // namespace

HttpResponse::More Paced(const HttpCall& call, PieceSizes sizes, HttpResponse::More more) {
  return
      [body = std::make_shared<PacedBody>(call, sizes, std::move(more))] { return body->Next(); };
}

}  // namespace tarn
