#pragma once

#include <chrono>
#include <vector>

#include "tarn/store/request_scheduler.h"

namespace prometheus {
struct MetricFamily;
}

namespace tarn {

/// Counts one attempt, as a store bills each.
void RecordStoreRequest(const StoreRequest& request, Purpose purpose, const Attempt& attempt,
                        const Status& outcome, std::chrono::duration<double> time);

/// Of all requests of this process.
std::vector<prometheus::MetricFamily> CollectStoreMetrics();

}  // namespace tarn
