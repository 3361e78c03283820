// Makes mimalloc the allocator of the whole program, its libraries included. With glibc's, a
// quarter of a lookup went to allocation, and most of a fetch to faults on pages just given back.
//
// The packaged library does not replace malloc itself. All of the family must go together: RocksDB
// asks malloc_usable_size about what `new` gave it. CMakeLists.txt exports the same names.

// Sanitizers bring their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <malloc.h>

#include <cstdlib>

#include <arrow/memory_pool.h>
#include <mimalloc-new-delete.h>
#include <mimalloc.h>

#include "tarn/base/memory_budget.h"

namespace {

// Where the kernel has huge pages, mimalloc gives back only whole ones by default. Few of them are
// ever empty, so a server's memory would creep up to twice what it needs, and more.
[[gnu::constructor]] void GiveBackSmallSpans() {
  constexpr long kLeastKib = 64;
  mi_option_set(mi_option_minimal_purge_size, kLeastKib);
}

// Near the memory limit, a freed page is worth more than the fault that it costs to get it again.
[[gnu::constructor]] void GiveBackPagesInShortage() {
  tarn::OnMemoryShortage([] {
    mi_collect(true);
    arrow::default_memory_pool()->ReleaseUnused();
  });
}

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept { return mi_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return mi_calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return mi_realloc(block, size); }
void* reallocarray(void* block, size_t count, size_t size) noexcept {
  return mi_reallocarray(block, count, size);
}
void free(void* block) noexcept { mi_free(block); }
size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return mi_aligned_alloc(alignment, size);
}
void* memalign(size_t alignment, size_t size) noexcept { return mi_memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return mi_posix_memalign(block, alignment, size);
}
void* valloc(size_t size) noexcept { return mi_valloc(size); }
void* pvalloc(size_t size) noexcept { return mi_pvalloc(size); }

}  // extern "C"

#endif
