#pragma once

#include "tarn/paimon/hash_index.h"
#include "tarn/paimon/key_places.h"

namespace tarn::paimon {

/// For a primary-key table. `places` is for one that is cross-partition, and has followed `state`.
std::unique_ptr<LakeWriter> MakeKeyWriter(const TableState& state, HashIndex& hashes,
                                          KeyPlaces* places, size_t lanes,
                                          const std::atomic<bool>& stop);

}  // namespace tarn::paimon
