// The value types of fluss.hpp.

#include <stdexcept>

#include "fluss.hpp"

namespace fluss {

DataType::DataType(TypeId id, int32_t p, int32_t s, bool nullable)
    : id_(id), precision_(p), scale_(s), nullable_(nullable) {}

DataType DataType::Boolean() { return DataType(TypeId::Boolean); }
DataType DataType::TinyInt() { return DataType(TypeId::TinyInt); }
DataType DataType::SmallInt() { return DataType(TypeId::SmallInt); }
DataType DataType::Int() { return DataType(TypeId::Int); }
DataType DataType::BigInt() { return DataType(TypeId::BigInt); }
DataType DataType::Float() { return DataType(TypeId::Float); }
DataType DataType::Double() { return DataType(TypeId::Double); }
DataType DataType::String() { return DataType(TypeId::String); }
DataType DataType::Bytes() { return DataType(TypeId::Bytes); }
DataType DataType::Date() { return DataType(TypeId::Date); }
DataType DataType::Time(int32_t precision) { return DataType(TypeId::Time, precision); }
DataType DataType::Timestamp(int32_t precision) { return DataType(TypeId::Timestamp, precision); }
DataType DataType::TimestampLtz(int32_t precision) {
  return DataType(TypeId::TimestampLtz, precision);
}
DataType DataType::Decimal(int32_t precision, int32_t scale) {
  return DataType(TypeId::Decimal, precision, scale);
}
DataType DataType::Char(int32_t length) { return DataType(TypeId::Char, length); }
DataType DataType::Binary(int32_t length) { return DataType(TypeId::Binary, length); }

DataType DataType::Array(DataType element) {
  DataType type(TypeId::Array);
  type.parts_ = {std::move(element)};
  return type;
}

DataType DataType::Map(DataType key, DataType value) {
  DataType type(TypeId::Map);
  type.parts_ = {std::move(key), std::move(value)};
  return type;
}

DataType DataType::Row(std::vector<std::pair<std::string, DataType>> fields) {
  DataType type(TypeId::Row);
  for (auto& [name, part] : fields) {
    type.names_.push_back(std::move(name));
    type.parts_.push_back(std::move(part));
  }
  return type;
}

DataType DataType::NotNull() const {
  DataType copy = *this;
  copy.nullable_ = false;
  return copy;
}

const DataType* DataType::Part(TypeId whole, size_t i) const {
  return id_ == whole && i < parts_.size() ? &parts_[i] : nullptr;
}

const DataType* DataType::element_type() const { return Part(TypeId::Array, 0); }
const DataType* DataType::key_type() const { return Part(TypeId::Map, 0); }
const DataType* DataType::value_type() const { return Part(TypeId::Map, 1); }
const std::string& DataType::field_name(size_t i) const { return names_.at(i); }

const DataType* DataType::field_type(size_t i) const {
  if (i >= names_.size()) throw std::out_of_range("the type has no such field");
  return &parts_[i];
}

TablePath::TablePath(std::string db, std::string tbl)
    : database_name(std::move(db)), table_name(std::move(tbl)) {}

std::string TablePath::ToString() const { return database_name + '.' + table_name; }

OffsetSpec OffsetSpec::Earliest() { return {OffsetType::Earliest}; }
OffsetSpec OffsetSpec::Latest() { return {OffsetType::Latest}; }
OffsetSpec OffsetSpec::Timestamp(int64_t ts) { return {OffsetType::Timestamp, ts}; }

Schema::Builder Schema::NewBuilder() { return {}; }

Schema::Builder& Schema::Builder::AddColumn(std::string name, DataType type, std::string comment) {
  made_.columns.emplace_back(std::move(name), std::move(type), std::move(comment));
  return *this;
}

Schema::Builder& Schema::Builder::SetPrimaryKeys(std::vector<std::string> keys) {
  made_.primary_keys = std::move(keys);
  return *this;
}

Schema Schema::Builder::Build() { return made_; }

TableDescriptor::Builder TableDescriptor::NewBuilder() { return {}; }

TableDescriptor::Builder& TableDescriptor::Builder::SetSchema(Schema s) {
  made_.schema = std::move(s);
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetPartitionKeys(
    std::vector<std::string> keys) {
  made_.partition_keys = std::move(keys);
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetBucketCount(int32_t count) {
  made_.bucket_count = count;
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetBucketKeys(std::vector<std::string> keys) {
  made_.bucket_keys = std::move(keys);
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetProperty(std::string key,
                                                                std::string value) {
  made_.properties.insert_or_assign(std::move(key), std::move(value));
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetCustomProperty(std::string key,
                                                                      std::string value) {
  made_.custom_properties.insert_or_assign(std::move(key), std::move(value));
  return *this;
}

TableDescriptor::Builder& TableDescriptor::Builder::SetLogFormat(std::string format) {
  return SetProperty("table.log.format", std::move(format));
}

TableDescriptor::Builder& TableDescriptor::Builder::SetKvFormat(std::string format) {
  return SetProperty("table.kv.format", std::move(format));
}

TableDescriptor::Builder& TableDescriptor::Builder::SetComment(std::string text) {
  made_.comment = std::move(text);
  return *this;
}

TableDescriptor TableDescriptor::Builder::Build() { return made_; }

}  // namespace fluss
