#pragma once

#include <cstdint>
#include <string>

#include "tarn/base/memory_budget.h"

namespace tarn {

/// The least of the machine's memory and the limits of this process's cgroup, v1 or v2, and of
/// those above it. `root` is where /proc and /sys are.
int64_t UsableMemoryBytes(const std::string& root = "");

/// Makes the limit this process's, before anything has sized itself by it.
void ApplyMemoryLimit(const MemoryLimit& limit);

}  // namespace tarn
