#pragma once

// The JSON forms that the Fluss protocol carries, which the catalog also stores.

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "tarn/model/table.h"

namespace tarn {

using Json = nlohmann::json;

/// Parses untrusted text. Fails with `code`, naming `what`, if it is malformed or nested deeper
/// than any real document is.
Result<Json> ParseJson(std::string_view text, Code code, std::string_view what);

/// Bytes that are not UTF-8 become U+FFFD.
std::string DumpJson(const Json& json);

std::string SchemaToJson(const Schema& schema);
Result<Schema> SchemaFromJson(std::string_view text);

std::string TypeToJson(const DataType& type);
Result<DataType> TypeFromJson(std::string_view text);

std::string TableToJson(const TableDescriptor& table);
Result<TableDescriptor> TableFromJson(std::string_view text);

std::string DatabaseToJson(const DatabaseDescriptor& database);
Result<DatabaseDescriptor> DatabaseFromJson(std::string_view text);

/// An object from partition id to an array of offsets by bucket, such as {"-1":[12,0,7]}.
std::string OffsetsToJson(const BucketOffsets& offsets);
Result<BucketOffsets> OffsetsFromJson(std::string_view text);

}  // namespace tarn
