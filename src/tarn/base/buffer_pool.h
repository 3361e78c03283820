#pragma once

// Large buffers are used again, and up to 16 MiB of them wait for that. The allocator would give
// their pages back, and fresh ones cost about as much as all else that a large append does.

#include <cstddef>
#include <memory>

namespace tarn {

/// Its bytes hold anything.
std::shared_ptr<char> TakeBuffer(size_t size);

void FreeIdleBuffers();

}  // namespace tarn
