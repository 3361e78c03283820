#pragma once

#include <functional>
#include <memory>

#include "tarn/iceberg/rest_client.h"
#include "tarn/iceberg/table.h"

namespace tarn::iceberg {

/// Asked before each request, so that the settings can change under a table that is open.
using RestClientSource = std::function<Result<std::shared_ptr<RestClient>>()>;

/// Where a purge notes the files that it has to delete, so that it can be resumed.
struct PurgeFolder {
  ObjectStore& store;
  std::string uri;
};

/// A REST catalog, with a namespace for each database. The dependencies' store is for local files.
std::unique_ptr<LakeCatalog> MakeRestCatalog(Dependencies dependencies, std::string uri,
                                             RestClientSource client, PurgeFolder purges);

}  // namespace tarn::iceberg
