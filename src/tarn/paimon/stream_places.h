#pragma once

#include <vector>

#include "tarn/lake/stream_places.h"
#include "tarn/paimon/contents.h"

namespace tarn::paimon {

/// As tarn::PlaceColumnsOf, among the table's fields.
std::vector<int> PlaceFieldsOf(const Definition& table);

/// False only if none of one slot's files has a row from that place.
bool MayHoldRowsOf(const Definition& table, const Entries& files, const StreamPlace& place);

/// As LakeTable::ScanOffsets.
Result<NamedOffsets> ScanOffsets(const TableState& state);

}  // namespace tarn::paimon
