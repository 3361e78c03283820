#pragma once

#include <string_view>

#include "tarn/model/table.h"

namespace tarn {

/// Chooses for a new table what its definition leaves open and its lake format decides:
///
/// - Paimon's options choose Paimon, unless the table or the cluster names a format.
/// - A Paimon lake takes the partition keys that a stream cannot have, as the primary key lacks
///   them.
/// - Clients hash one column for Iceberg, so the first of a primary key becomes the bucket key.
///
/// It is for CREATE TABLE alone: a definition that a lake carries has been through it.
Status FitToLakeFormat(TableDescriptor& table, std::string_view cluster_format);

}  // namespace tarn
