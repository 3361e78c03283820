#include "tarn/store/request_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

namespace tarn {
namespace {

struct StoreMeters {
  static StoreMeters& OfProcess() {
    static auto& meters = *new StoreMeters();  // Threads may outlive main.
    return meters;
  }

  prometheus::Family<prometheus::Counter>& Counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests = Counters(
      "tarn_store_requests_total", "Requests to object stores and catalogs, with retries.");
  prometheus::Family<prometheus::Counter>& failures = Counters(
      "tarn_store_failures_total", "Those of them that were throttled, refused or not answered.");
  prometheus::Family<prometheus::Counter>& sent =
      Counters("tarn_store_sent_bytes_total", "Bytes of the objects that they sent.");
  prometheus::Family<prometheus::Counter>& received =
      Counters("tarn_store_received_bytes_total", "Bytes of the objects that they fetched.");
  prometheus::Family<prometheus::Histogram>& seconds =
      prometheus::BuildHistogram()
          .Name("tarn_store_request_duration_seconds")
          .Help("From the sending of such a request to the end of its answer.")
          .Register(registry);
};

}  // namespace

void RecordStoreRequest(const StoreRequest& request, Purpose purpose, const Attempt& attempt,
                        const Status& outcome, std::chrono::duration<double> time) {
  StoreMeters& meters = StoreMeters::OfProcess();
  prometheus::Labels labels{{"store", request.store},
                            {"purpose", kPurposeNames[static_cast<size_t>(purpose)]}};
  // That an object is missing, or is there already, is an answer like any other.
  const Code code = CodeOf(outcome);
  const bool has_failed =
      code != Code::kOk && code != Code::kNotFound && code != Code::kAlreadyExists;
  meters.failures.Add(labels).Increment(has_failed ? 1 : 0);
  meters.sent.Add(labels).Increment(static_cast<double>(attempt.sent_bytes));
  meters.received.Add(labels).Increment(static_cast<double>(attempt.received_bytes));
  meters.seconds
      .Add(labels,
           prometheus::Histogram::BucketBoundaries{0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10})
      .Observe(time.count());
  labels.emplace("operation", request.operation);
  meters.requests.Add(labels).Increment();
}

std::vector<prometheus::MetricFamily> CollectStoreMetrics() {
  return StoreMeters::OfProcess().registry.Collect();
}

}  // namespace tarn
