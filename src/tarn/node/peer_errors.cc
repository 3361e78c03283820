#include "tarn/node/peer_errors.h"

#include <algorithm>

#include "tarn/base/system_error.h"

namespace tarn {
namespace {

/// Nodes send each other Fluss's codes, and from 1000 on these causes, which those would blur.
constexpr int32_t kFirstPeerCode = 1000;
constexpr Code kPeerCauses[] = {Code::kInvalid, Code::kNotFound, Code::kAlreadyExists,
                                Code::kFenced,  Code::kStale,    Code::kCancelled};

}  // namespace

void PutError(const Status& status, pb::PbError* out) {
  const auto index = std::ranges::find(kPeerCauses, CodeOf(status)) - std::begin(kPeerCauses);
  out->set_code(index < std::ssize(kPeerCauses) ? kFirstPeerCode + static_cast<int32_t>(index)
                                                : FlussCodeOf(status));
  out->set_message(status.message());
  out->set_system_error(SystemErrorOf(status));
}

Status StatusOfMessage(const pb::PbError& error) {
  const int64_t index = int64_t{error.code()} - kFirstPeerCode;
  return WithSystemError(index >= 0 && index < std::ssize(kPeerCauses)
                             ? MakeError(kPeerCauses[index], error.message())
                             : FromFlussCode(error.code(), error.message()),
                         error.system_error());
}

}  // namespace tarn
