#pragma once

// Pieces of the Avro schemas of manifests and manifest lists. Readers go by the ids.

#include <string_view>

#include <nlohmann/json.hpp>

#include <optional>
#include "tarn/model/table_json.h"

namespace tarn::iceberg {

inline Json RequiredField(int id, std::string_view name, const Json& type) {
  return {{"name", name}, {"type", type}, {"field-id", id}};
}

inline Json OptionalField(int id, std::string_view name, const Json& type) {
  Json field = RequiredField(id, name, Json::array({"null", type}));
  field["default"] = nullptr;
  return field;
}

inline Json RecordType(std::string_view name, const Json::array_t& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

inline Json ListType(int element_id, const Json& element) {
  return {{"type", "array"}, {"items", element}, {"element-id", element_id}};
}

/// Of a record that has been read.
template <typename T>
std::optional<T> OptionalMember(const Json& record, const char* id) {
  const auto found = record.find(id);
  if (found == record.end() || found->is_null()) return std::nullopt;
  return found->get<T>();
}

}  // namespace tarn::iceberg
