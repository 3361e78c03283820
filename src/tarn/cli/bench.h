#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/cli/commands.h"

namespace tarn::cli {

struct BenchArgs {
  std::vector<std::string> loads;  ///< None for all.
  std::string database = "fluss";
  std::string duration = "5s";
  std::string max_size = "1gb";
  std::string batch_size = "1mb";
  int buckets = 16;
  int in_flight = 8;
  int64_t keys = 1'000'000;
};

Status Bench(const ClientArgs& client, const BenchArgs& args);

}  // namespace tarn::cli
