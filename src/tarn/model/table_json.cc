#include "tarn/model/table_json.h"

#include "tarn/model/client_json.h"
#include "tarn/model/table_options.h"

#include <stdexcept>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr char kHiddenLakeMember[] = "tarn_lake_enabled";

using Names = std::vector<std::string>;

/// Columns and row fields have the same members under different names.
struct FieldKeys {
  const char* type;
  const char* comment;
  const char* id;
};
constexpr FieldKeys kColumnKeys{"data_type", "comment", "id"};
constexpr FieldKeys kRowFieldKeys{"field_type", "description", "field_id"};

/// A member that may be absent or null.
template <typename T>
T Member(const Json& object, const char* key, T fallback = {}) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? std::move(fallback) : found->get<T>();
}

int IntMember(const Json& object, const char* key, int fallback) {
  const auto value = Member<int64_t>(object, key, fallback);
  if (!std::in_range<int>(value)) throw std::out_of_range(fmt::format("'{}' is too large", key));
  return static_cast<int>(value);
}

Json EncodeFields(const std::vector<Field>& fields, const FieldKeys& keys);

Json EncodeType(const DataType& type) {
  Json json{{"type", JsonName(type.kind)}};
  if (!type.nullable) json["nullable"] = false;
  if (type.HasLength()) json["length"] = type.precision;
  if (type.HasPrecision()) json["precision"] = type.precision;
  if (type.kind == TypeKind::kDecimal) json["scale"] = type.scale;
  if (type.kind == TypeKind::kArray) json["element_type"] = EncodeType(type.children[0].type);
  if (type.kind == TypeKind::kRow) json["fields"] = EncodeFields(type.children, kRowFieldKeys);
  if (type.kind == TypeKind::kMap) {
    json["key_type"] = EncodeType(type.children[0].type);
    json["value_type"] = EncodeType(type.children[1].type);
  }
  return json;
}

Json EncodeFields(const std::vector<Field>& fields, const FieldKeys& keys) {
  Json list = Json::array();
  for (const Field& field : fields) {
    Json json{{"name", field.name}, {keys.type, EncodeType(field.type)}, {keys.id, field.id}};
    if (!field.comment.empty()) json[keys.comment] = field.comment;
    if (!field.aggregate.empty()) json["agg_function"]["type"] = field.aggregate;
    if (!field.aggregate_parameters.empty())
      json["agg_function"]["parameters"] = field.aggregate_parameters;
    list.push_back(std::move(json));
  }
  return list;
}

Json EncodeSchema(const Schema& schema) {
  Json json{{"version", 1},
            {"columns", EncodeFields(schema.columns, kColumnKeys)},
            {"highest_field_id", schema.HighestFieldId()}};
  if (!schema.primary_key.empty()) json["primary_key"] = schema.primary_key;
  if (!schema.auto_increment.empty()) json["auto_increment_column"] = schema.auto_increment;
  return json;
}

std::vector<Field> DecodeFields(const Json& list, const FieldKeys& keys, int depth);

DataType DecodeType(const Json& json, int depth) {
  if (depth > kMaxTypeDepth) {
    throw std::length_error(fmt::format("types nest deeper than {} levels", kMaxTypeDepth));
  }
  const auto name = json.at("type").get<std::string>();
  const auto kind = KindFromJsonName(name);
  if (!kind) throw std::invalid_argument("unknown type " + Excerpt(name));
  DataType type{.kind = *kind};
  if (kind == TypeKind::kArray)
    type = DataType::Array(DecodeType(json.at("element_type"), depth + 1));
  if (kind == TypeKind::kMap) {
    type = DataType::Map(DecodeType(json.at("key_type"), depth + 1),
                         DecodeType(json.at("value_type"), depth + 1));
  }
  if (kind == TypeKind::kRow)
    type.children = DecodeFields(json.at("fields"), kRowFieldKeys, depth + 1);
  if (type.HasLength()) type.precision = IntMember(json, "length", -1);
  if (type.HasPrecision()) type.precision = IntMember(json, "precision", -1);
  if (kind == TypeKind::kDecimal) type.scale = IntMember(json, "scale", 0);
  type.nullable = Member(json, "nullable", true);
  return type;
}

std::vector<Field> DecodeFields(const Json& list, const FieldKeys& keys, int depth) {
  std::vector<Field> fields;
  for (const Json& json : list.get_ref<const Json::array_t&>()) {
    const Json aggregate = Member(json, "agg_function", Json::object());
    fields.push_back({json.at("name").get<std::string>(), DecodeType(json.at(keys.type), depth),
                      Member<std::string>(json, keys.comment), IntMember(json, keys.id, -1),
                      Member<std::string>(aggregate, "type"),
                      Member<Properties>(aggregate, "parameters")});
  }
  return fields;
}

Schema DecodeSchema(const Json& json) {
  Schema schema{DecodeFields(json.at("columns"), kColumnKeys, 0),
                Member<Names>(json, "primary_key"), Member<Names>(json, "auto_increment_column")};
  schema.AssignFieldIds();
  return schema;
}

template <typename T>
Result<T> Decode(std::string_view text, Code code, std::string_view what,
                 T (*decode)(const Json&)) {
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, code, what));
  return Catching(code, what, [&] { return Result<T>(decode(json)); });
}

/// How deep the brackets outside strings go. Copying and printing a document recurse.
int NestingOf(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (!in_string && (c == '[' || c == '{')) deepest = std::max(deepest, ++depth);
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return deepest;
}

}  // namespace

Result<Json> ParseJson(std::string_view text, Code code, std::string_view what) {
  constexpr int kMaxNesting = 256;
  if (NestingOf(text) > kMaxNesting) {
    return Error(code, "{}: JSON nests deeper than {} levels", what, kMaxNesting);
  }
  return Catching(code, what, [&] { return Result<Json>(Json::parse(text)); });
}

std::string DumpJson(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string SchemaToJson(const Schema& schema) { return DumpJson(EncodeSchema(schema)); }

Result<Schema> SchemaFromJson(std::string_view text) {
  return Decode<Schema>(text, Code::kInvalidTable, "the schema", DecodeSchema);
}

std::string TypeToJson(const DataType& type) { return DumpJson(EncodeType(type)); }

Result<DataType> TypeFromJson(std::string_view text) {
  return Decode<DataType>(text, Code::kInvalidTable, "the column's type",
                          [](const Json& json) { return DecodeType(json, 0); });
}

std::string TableToJson(const TableDescriptor& table) {
  Json json{{"version", 1},
            {"schema", EncodeSchema(table.schema)},
            {"partition_key", table.partition_keys},
            {"bucket_key", table.bucket_keys},
            {"properties", table.properties},
            {"custom_properties", table.custom_properties}};
  if (table.bucket_count != 0) json["bucket_count"] = table.bucket_count;
  if (!table.comment.empty()) json["comment"] = table.comment;
  return DumpJson(json);
}

std::optional<std::string> SpecialJsonForClients(const TableDescriptor& table) {
  using namespace table_option;
  if (!kLakeEnabled.Flag(table.properties) || kLakeFormat.IsSet(table.properties))
    return std::nullopt;
  Json json = Json::parse(TableToJson(table));
  json["properties"].erase(std::string(kLakeEnabled.key));
  json[kHiddenLakeMember] = true;
  return DumpJson(json);
}

Result<TableDescriptor> TableFromJson(std::string_view text) {
  return Decode<TableDescriptor>(
      text, Code::kInvalidTable, "the table definition", [](const Json& json) {
        auto properties = Member<Properties>(json, "properties");
        if (json.contains(kHiddenLakeMember))
          properties.emplace(table_option::kLakeEnabled.key, "true");
        return TableDescriptor{DecodeSchema(json.at("schema")),
                               Member<std::string>(json, "comment"),
                               Member<Names>(json, "partition_key"),
                               Member<Names>(json, "bucket_key"),
                               IntMember(json, "bucket_count", 0),
                               std::move(properties),
                               Member<Properties>(json, "custom_properties")};
      });
}

std::string DatabaseToJson(const DatabaseDescriptor& database) {
  Json json{{"version", 1}, {"custom_properties", database.custom_properties}};
  if (!database.comment.empty()) json["comment"] = database.comment;
  return DumpJson(json);
}

Result<DatabaseDescriptor> DatabaseFromJson(std::string_view text) {
  return Decode<DatabaseDescriptor>(
      text, Code::kInvalidDatabase, "the database definition", [](const Json& json) {
        return DatabaseDescriptor{Member<std::string>(json, "comment"),
                                  Member<Properties>(json, "custom_properties")};
      });
}

std::string OffsetsToJson(const BucketOffsets& offsets) {
  Json json = Json::object();
  for (const auto& [id, offset] : offsets) {
    Json& list = json[fmt::to_string(id.partition)];
    while (list.size() < id.bucket) list.push_back(0);
    list.push_back(offset);
  }
  return DumpJson(json);
}

Result<BucketOffsets> OffsetsFromJson(std::string_view text) {
  return Decode<BucketOffsets>(text, Code::kCorrupt, "the bucket offsets", [](const Json& json) {
    BucketOffsets offsets;
    for (const auto& [partition, list] : json.get_ref<const Json::object_t&>()) {
      BucketId id{PartitionId(std::stoll(partition))};
      for (const Offset offset : list.get<std::vector<Offset>>()) {
        if (offset > 0) offsets[id] = offset;
        ++id.bucket;
      }
    }
    return offsets;
  });
}

}  // namespace tarn
