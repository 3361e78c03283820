#include "tarn/iceberg/partitioning.h"

#include <algorithm>
#include <array>
#include <set>

#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "tarn/base/bytes.h"
#include "tarn/base/text.h"
#include "tarn/iceberg/schema.h"
#include "tarn/model/table_options.h"

namespace tarn::iceberg {
namespace {

constexpr int kFirstPartitionFieldId = 1000;

bool IsOneOf(TypeKind kind, std::initializer_list<TypeKind> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

bool IsTimeTransform(Transform transform) {
  return transform >= Transform::kYear && transform <= Transform::kHour;
}

bool Applies(Transform transform, const DataType& type) {
  using enum TypeKind;
  if (type.IsNested()) return false;
  if (IsTimeTransform(transform)) {
    return IsOneOf(type.kind, {kTimestamp, kTimestampLtz}) ||
           (type.kind == kDate && transform != Transform::kHour);
  }
  if (transform == Transform::kIdentity) return true;
  if (IsOneOf(type.kind, {kBoolean, kFloat, kDouble})) return false;
  return transform == Transform::kBucket ||
         !IsOneOf(type.kind, {kDate, kTime, kTimestamp, kTimestampLtz});
}

/// A manifest holds a decimal in the bytes of its precision, and truncation can need more.
bool TruncationFits(const DataType& type, int width) {
  if (type.kind != TypeKind::kDecimal) return true;
  Int128 least = 0;
  for (int digit = 0; digit < type.precision; ++digit) least = least * 10 - 9;
  return std::ssize(MinimalBigEndian(least - FloorMod<Int128>(least, width))) <=
         arrow::DecimalType::DecimalSize(type.precision);
}

DataType ResultType(Transform transform, const DataType& source) {
  if (transform == Transform::kIdentity || transform == Transform::kTruncate) return source;
  return {transform == Transform::kDay ? TypeKind::kDate : TypeKind::kInt};
}

std::string FieldSuffix(Transform transform) {
  return fmt::format("_{}", transform == Transform::kTruncate ? "trunc" : NameOf(transform));
}

std::string TransformText(const PartitionTerm& term) {
  const std::string name(NameOf(term.transform));
  return term.width == 0 ? name : fmt::format("{}[{}]", name, term.width);
}

/// A table whose lake was turned on later keeps the hash that it started with.
bool HashesAsIceberg(const TableDescriptor& table) {
  return table_option::kLakeFormat.IsSet(table.properties);
}

/// Clients of an Iceberg table route rows by Iceberg's hash, and support less than Iceberg does.
Status CheckBucketKey(const TableDescriptor& table, const std::vector<Field>& columns) {
  using enum TypeKind;
  if (table.bucket_keys.empty() || !HashesAsIceberg(table)) return Status::OK();
  if (table.bucket_keys.size() > 1) {
    return Error(
        Code::kInvalidTable,
        "a table with an Iceberg lake takes one bucket key, not ({}); name one of these columns "
        "as its bucket key, as 'bucket.key' does in SQL",
        Join(table.bucket_keys));
  }
  ARROW_ASSIGN_OR_RAISE(const int index,
                        FindField(columns, table.bucket_keys[0], Code::kInvalidTable));
  const Field& key = columns[index];
  if (IsOneOf(key.type.kind, {kBoolean, kTinyInt, kSmallInt, kFloat, kDouble, kTimestampLtz})) {
    return Error(
        Code::kInvalidTable,
        "the bucket key '{}' is a {}, which Fluss clients cannot hash for an Iceberg lake; "
        "use INT, BIGINT, DECIMAL, STRING, BYTES, DATE, TIME or TIMESTAMP",
        key.name, SqlName(key.type.kind));
  }
  return Status::OK();
}

std::vector<PartitionTerm> MirroredTerms(const TableDescriptor& table) {
  std::vector<PartitionTerm> terms;
  terms.reserve(table.partition_keys.size() + 1);
  for (const std::string& key : table.partition_keys) terms.push_back({Transform::kIdentity, key});
  terms.push_back(
      table.bucket_keys.empty() || !HashesAsIceberg(table)
          ? PartitionTerm{Transform::kIdentity, std::string(kBucketColumn)}
          : PartitionTerm{Transform::kBucket, table.bucket_keys[0], table.bucket_count});
  return terms;
}

/// Fluss's connectors match a lake's files to buckets by Iceberg's hash, and to partitions by text.
bool CanBeMirrored(const TableDescriptor& table) {
  return (table.bucket_keys.empty() || HashesAsIceberg(table)) &&
         std::ranges::all_of(table.schema.columns, [&](const Field& column) {
           return IsOneOf(column.type.kind, {TypeKind::kString, TypeKind::kChar}) ||
                  std::ranges::count(table.partition_keys, column.name) == 0;
         });
}

Result<std::vector<PartitionField>> FieldsOf(const std::vector<PartitionTerm>& terms,
                                             const std::vector<Field>& columns) {
  const std::vector<std::string> column_names = NamesOf(columns);
  std::set<std::string> taken(column_names.begin(), column_names.end());
  std::vector<PartitionField> fields;
  for (const PartitionTerm& term : terms) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindField(columns, term.column, Code::kInvalidConfig));
    const DataType& source = columns[column].type;
    if (!Applies(term.transform, source)) {
      return Error(Code::kInvalidConfig, "{} cannot be applied to '{}', which is of type {}",
                   NameOf(term.transform), term.column, SqlName(source.kind));
    }
    if (term.transform == Transform::kTruncate && !TruncationFits(source, term.width)) {
      return Error(Code::kInvalidConfig, "{} is too wide for {}", term.ToString(), source.ToSql());
    }
    for (const PartitionField& earlier : fields) {
      const bool both_time =
          IsTimeTransform(term.transform) && IsTimeTransform(earlier.term.transform);
      if (earlier.term == term || (earlier.column == column && both_time)) {
        return Error(Code::kInvalidConfig, "{} and {} are redundant; keep one",
                     earlier.term.ToString(), term.ToString());
      }
    }
    std::string name = term.column;
    if (term.transform != Transform::kIdentity) {
      name += FieldSuffix(term.transform);
      while (!taken.insert(name).second) name += '_';
    }
    fields.push_back({term, column, kFirstPartitionFieldId + static_cast<int>(fields.size()),
                      std::move(name), ResultType(term.transform, source)});
  }
  return fields;
}

}  // namespace

Result<Partitioning> PlanPartitioning(const TableDescriptor& table,
                                      const std::vector<Field>& columns) {
  ARROW_RETURN_NOT_OK(CheckBucketKey(table, columns));
  const Option& option = table_option::kIcebergPartitionSpec;
  const std::vector<PartitionTerm> mirrored = MirroredTerms(table);
  const auto terms =
      option.IsSet(table.properties) ? ParsePartitionSpec(option.Text(table.properties)) : mirrored;
  auto fields = terms.ok() ? FieldsOf(*terms, columns) : terms.status();
  ARROW_RETURN_NOT_OK(WithContext(fields.status(), Quote(option.key, '\'')));

  std::vector<std::string> texts;
  for (const PartitionTerm& term : *terms) texts.push_back(term.ToString());
  ARROW_ASSIGN_OR_RAISE(auto retention, PartitionRetention::Of(table, *terms));
  return Partitioning{*std::move(fields),
                      {*terms == mirrored && CanBeMirrored(table), Join(texts)},
                      std::move(retention)};
}

bool MayNamePartitionField(std::string_view name) {
  using enum Transform;
  return std::ranges::any_of(std::array{kYear, kMonth, kDay, kHour, kBucket, kTruncate},
                             [&](Transform transform) {
                               return name.find(FieldSuffix(transform)) != std::string_view::npos;
                             });
}

Json SpecFieldsJson(const std::vector<PartitionField>& fields, const std::vector<Field>& columns) {
  Json json = Json::array();
  for (const PartitionField& field : fields) {
    json.push_back({{"name", field.name},
                    {"transform", TransformText(field.term)},
                    {"source-id", columns[field.column].id},
                    {"field-id", field.id}});
  }
  return json;
}

Status BindPartitioning(const Json& lake_fields, const std::vector<Field>& columns,
                        std::vector<PartitionField>& fields) {
  for (size_t i = 0; i < std::min(fields.size(), lake_fields.size()); ++i) {
    fields[i].id = lake_fields[i].at("field-id");
    fields[i].name = lake_fields[i].at("name");
  }
  const Json expected = SpecFieldsJson(fields, columns);
  if (lake_fields == expected) return Status::OK();
  return Error(Code::kInvalidTable, "its partition spec is {}, not {}", DumpJson(lake_fields),
               DumpJson(expected));
}

Result<Spec> ReadSpec(const Json& spec, const Json& schemas, const std::vector<Field>& columns) {
  Spec read{spec.at("spec-id"), {}, DumpJson(spec.at("fields"))};
  for (const Json& item : spec.at("fields")) {
    const int source_id = item.at("source-id");
    const std::string transform = item.at("transform");
    const auto source = std::ranges::find(columns, source_id, &Field::id);
    const auto type = source != columns.end() ? source->type : LakeTypeOf(schemas, source_id);
    const auto terms =
        ParsePartitionSpec(transform == "void" ? "c" : fmt::format("{}(c)", transform));
    if (!type || !terms.ok() || terms->size() != 1) {
      return Error(Code::kInvalidTable,
                   "its partition spec {} has a field that Tarn cannot read: {}", read.id,
                   DumpJson(item));
    }
    const bool is_ours = source != columns.end() && transform != "void";
    PartitionField& field = read.fields.emplace_back(
        terms->front(), is_ours ? static_cast<int>(source - columns.begin()) : -1,
        item.at("field-id").get<int>(), item.at("name").get<std::string>(),
        ResultType(terms->front().transform, *type));
    field.term.column = is_ours ? source->name : "";
  }
  return read;
}

}  // namespace tarn::iceberg
