#pragma once

// Failures, as the nodes of a cluster send them to each other.

#include "tarn/cluster/api.h"

namespace tarn {

void PutError(const Status& status, pb::PbError* out);
/// Success for a message that was not set.
Status StatusOfMessage(const pb::PbError& error);

}  // namespace tarn
