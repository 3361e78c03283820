// Runs a node against a model, under the faults that a seed picks.
//
//     simulation FIRST_SEED [COUNT [SAFEGUARD]]
//
// With one seed it prints each step, among the server's own log.
// SAFEGUARD names one that the disk or the store then defeats, to show that the model notices. The
// run ends at the first seed that fails.

#include <cstdio>

#include "tarn/base/text.h"
#include "workload.h"

namespace tarn {
namespace {

Properties LakeOptions(SeededRandom& random, bool has_key) {
  const std::pair<std::string, std::string> by_shelf[] = {
      {"table.datalake.iceberg.partition-spec", "shelf"},
      {"table.datalake.paimon.partition-spec", "shelf"}};
  const bool is_paimon = random.Below(2) == 0;
  Properties options{{"table.datalake.enabled", "true"},
                     {"table.datalake.format", is_paimon ? "paimon" : "iceberg"},
                     {"table.datalake.freshness", "1s"},
                     {"table.log.ttl", "1s"},
                     {"table.datalake.snapshot.time-retained", random.Below(2) == 0 ? "0s" : "3s"},
                     {"table.datalake.snapshot.num-retained", random.Below(2) == 0 ? "1" : "3"}};
  if (random.Below(2) == 0) options.insert(by_shelf[is_paimon ? 1 : 0]);
  const size_t variant = random.Below(3);
  if (!is_paimon && variant == 0) options["iceberg.format-version"] = "3";
  if (is_paimon && variant == 0) options["paimon.bucket"] = "3";
  if (is_paimon && variant == 1) options["paimon.bucket"] = "-1";
  if (is_paimon && variant == 1 && has_key) options["paimon.dynamic-bucket.target-row-num"] = "8";
  return options;
}

/// False if there is no such safeguard.
bool Defeat(std::string_view safeguard, Machine& machine) {
  const std::map<std::string_view, std::string_view> suffixes{
      {"journal-sync", ".journal"}, {"segment-sync", ".log"}, {"lake-sync", ".parquet"}};
  if (const auto found = suffixes.find(safeguard); found != suffixes.end()) {
    machine.disk.skips_sync = [suffix = found->second](const std::string& path) {
      return path.ends_with(suffix);
    };
    return true;
  }
  return machine.store.hides_landed_commits = safeguard == "reconciliation";
}

class Simulation {
 public:
  Simulation(uint64_t seed, bool traces, std::string_view defeated)
      : random_(seed), machine_(seed << 8), traces_(traces) {
    Require(defeated.empty() || Defeat(defeated, machine_), "there is no safeguard {}", defeated);
  }

  void Run() {
    constexpr int kSteps = 150;
    Restart(false);
    for (const bool has_key : {false, true}) {
      const Properties options = LakeOptions(random_, has_key);
      for (const auto& [key, value] : options) Trace(fmt::format("{} = {}", key, value));
      tables_.emplace_back(has_key ? "keys" : "log", has_key, options).Create(*node_);
    }
    for (int step = 0; step < kSteps; ++step) {
      Step();
      if (machine_.dead) Restart(random_.Below(3) > 0);
    }
    Settle();
    Restart(true);
    Settle();
  }

 private:
  void Trace(std::string_view what) const {
    if (traces_) fmt::print(stderr, "-- {}\n", what);
  }

  void Step() {
    Workload& table = tables_[random_.Below(tables_.size())];
    const auto bucket = static_cast<int32_t>(random_.Below(Workload::kBuckets));
    const size_t dice = random_.Below(100);
    if (dice < 40) {
      Trace(fmt::format("write to bucket {} of {}", bucket, table.Find(*node_)->info.path.table));
      table.Send(*node_, random_, BucketNumber(bucket));
      machine_.time.RunReady();
      if (random_.Below(5) > 0) machine_.journal.RunReady();
      if (random_.Below(5) > 0) machine_.time.RunReady();
    } else if (dice < 62) {
      Trace("time passes");
      machine_.journal.RunReady();
      machine_.time.Advance(Millis(random_.Below(1500)));
    } else if (dice < 69) {
      Trace("a rewrite ends");
      machine_.rewrites.RunReady();
    } else if (dice < 72) {
      Trace("a compaction is asked for");
      table.Find(*node_)->lake->tiering->Compact({.full = true}, [](const Status&) {});
    } else if (dice < 82) {
      const Status read =
          dice < 77 ? table.CheckScan(*node_, "") : table.CheckBucket(*node_, BucketNumber(bucket));
      Trace("a read: " + read.ToString());
    } else if (dice < 85) {
      Trace("the keys are flushed: " + node_->keys().Flush().ToString());
    } else if (dice < 88) {
      Trace("a late request arrives");
      machine_.store.DeliverLateRequest();
    } else {
      ChangeFaults();
    }
  }

  void ChangeFaults() {
    machine_.Heal();
    switch (random_.Below(9)) {
      case 0:
      case 1:
        machine_.changes_until_death = 1 + static_cast<int>(random_.Below(60));
        return Trace("the process is doomed");
      case 2:
      case 3:
        machine_.store.percent = 2 + static_cast<int>(random_.Below(20));
        return Trace("the store is faulty");
      case 4:
        machine_.disk_permille = 5 + static_cast<int>(random_.Below(60));
        return Trace("the disk is faulty");
      case 5:
        machine_.full = true;
        return Trace("the disk is full");
      case 6: {
        const bool is_back = random_.Below(2) == 0;
        machine_.time.Jump(is_back ? Millis(-2000) : std::chrono::days(4));
        return Trace(is_back ? "the clock jumps back" : "the clock jumps forwards");
      }
      default:
        return Trace("all is well");
    }
  }

  void Restart(bool cuts_power) {
    Trace(cuts_power ? "the power is cut" : "the process is killed");
    node_.reset();
    if (cuts_power) {
      machine_.disk.CutPower(&machine_.faults);
      SeededRandom tears(random_.Next());
      machine_.rocks_disk->CutPower(&tears);
    }
    machine_.Heal();
    machine_.dead = false;
    // Recovery can be cut short too.
    const bool dies_again = !tables_.empty() && random_.Below(5) == 0;
    if (dies_again) machine_.changes_until_death = 1 + static_cast<int>(random_.Below(8));
    const Status started = node_.emplace(machine_).Start();
    machine_.Heal();
    if (machine_.dead) return Restart(random_.Below(2) == 0);
    Must(WithContext(started, "the node does not start"));
  }

  void RunFor(Millis span) {
    for (Millis passed(0); passed < span; passed += Millis(250)) {
      machine_.journal.RunReady();
      machine_.rewrites.RunReady();
      machine_.time.Advance(Millis(250));
    }
  }

  /// With the faults over, every write must get through, and every reader must agree.
  void Settle() {
    Trace("all is well for good");
    machine_.Heal();
    // A failed sync of a segment asks for a restart.
    if (!node_->log().WriteCheckpointNow().ok()) Restart(false);
    for (Workload& table : tables_) {
      for (int attempt = 0; table.Resend(*node_, random_); ++attempt) {
        Require(attempt < 10, "a write is never acknowledged");
        RunFor(Millis(500));
      }
      std::optional<Status> compacted;
      table.Find(*node_)->lake->tiering->Compact({.full = true},
                                                 [&](const Status& status) { compacted = status; });
      for (int attempt = 0; !compacted && attempt < 100; ++attempt) RunFor(Millis(250));
      Require(compacted.has_value(), "a compaction never ends");
      Must(WithContext(*compacted, "the lake does not recover"));
      Must(table.CheckScan(*node_, "lake"));
      Must(table.CheckScan(*node_, ""));
      for (BucketNumber bucket{0}; bucket < Workload::kBuckets; ++bucket)
        Must(table.CheckBucket(*node_, bucket));
    }
  }

  SeededRandom random_;
  Machine machine_;
  const bool traces_;
  std::deque<Workload> tables_;
  std::optional<SimulatedNode> node_;
};

}  // namespace
}  // namespace tarn

int main(int argc, char** argv) {
  const auto first = tarn::ParseNumber<uint64_t>(argc > 1 ? argv[1] : "");
  const auto count = tarn::ParseNumber<uint64_t>(argc > 2 ? argv[2] : "1");
  if (!first || !count) {
    std::puts("usage: simulation FIRST_SEED [COUNT [SAFEGUARD]]");
    return 2;
  }
  if (*count > 1 && std::freopen("/dev/null", "w", stderr) == nullptr) return 2;
  const std::string_view defeated = argc > 3 ? argv[3] : "";
  uint64_t failed = 0;
  for (uint64_t seed = *first; seed < *first + *count; ++seed) {
    try {
      tarn::Simulation(seed, *count == 1, defeated).Run();
    } catch (const std::exception& error) {
      ++failed;
      std::printf("seed %lu: %s\n", seed, error.what());
      (void)std::fflush(stdout);
      if (!defeated.empty()) return 1;
    }
  }
  std::printf("%lu of %lu seeds failed\n", failed, *count);
  return failed == 0 ? 0 : 1;
}
