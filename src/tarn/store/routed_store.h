#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tarn/base/random.h"
#include "tarn/store/object_store.h"
#include "tarn/store/store_settings.h"

namespace tarn {

/// Asked before each request, so that credentials can change under a store that is in use.
using SettingsSource = std::function<Result<StoreSettings>()>;

/// Sends each URI to its store: s3:// and s3a:// to S3, abfs:// and abfss:// to Azure, and any
/// other to `local`.
std::unique_ptr<ObjectStore> MakeRoutedStore(ObjectStore& local, SettingsSource settings);

/// The URI without a last '/', and a local path as file://. kInvalidConfig if no store takes it.
Result<std::string> NormalizedUri(std::string_view uri);

/// Fails unless the store refuses to create an object that exists. It writes one, and deletes it
/// again.
Status CheckPutIfAbsent(ObjectStore& store, const std::string& directory, Random& random);

}  // namespace tarn
