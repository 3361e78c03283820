#pragma once

#include <functional>
#include <string_view>

#include "tarn/base/status.h"
#include "tarn/model/table_json.h"

namespace tarn::avro {

/// Gives `visit` each record of an object container file, decoded by the file's own schema.
///
/// A record becomes an object. A field that has a `field-id` is keyed by that number, as text,
/// since Iceberg's writers differ in names; any other by its name. A union becomes the value of its
/// branch, and bytes a string, which need not be UTF-8.
///
/// It reads the codecs null, deflate, snappy and zstandard. A malformed file is kCorrupt, as is an
/// exception from `visit`; `name` goes into the message.
Status ReadFile(std::string_view bytes, std::string_view name,
                const std::function<Status(const Json& record)>& visit);

/// A file that ends after its header, or after a block, looks whole. This is the error for when
/// what names the file expects more of it. The cache forgets the file.
Status CutShort(std::string_view name);

}  // namespace tarn::avro
