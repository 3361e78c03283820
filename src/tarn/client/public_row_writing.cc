// fluss::GenericRow, fluss::ArrayWriter and fluss::MapWriter.
#include <utility>

#include "tarn/client/cell.h"
#include "tarn/client/handle.h"

namespace fluss {
namespace {

using detail::Access;
using detail::Require;
using detail::Throw;
using tarn::client::Cell;
using tarn::client::CellList;
using tarn::client::MapCells;

Cell CellOf(bool v) { return Cell{TypeId::Boolean, v ? 1 : 0}; }
Cell CellOf(int32_t v) { return Cell{TypeId::Int, v}; }
Cell CellOf(int64_t v) { return Cell{TypeId::BigInt, v}; }
Cell CellOf(float v) { return Cell{.id = TypeId::Float, .real = v}; }
Cell CellOf(double v) { return Cell{.id = TypeId::Double, .real = v}; }
Cell CellOf(std::string v) { return Cell{.id = TypeId::String, .bytes = std::move(v)}; }
Cell CellOf(const std::vector<uint8_t>& v) {
  return Cell{.id = TypeId::Bytes, .bytes = {v.begin(), v.end()}};
}
Cell CellOf(Date v) { return Cell{TypeId::Date, v.days_since_epoch}; }
Cell CellOf(Time v) { return Cell{TypeId::Time, v.millis_since_midnight}; }
Cell CellOf(Timestamp v) { return Cell{TypeId::Timestamp, v.epoch_millis, v.nano_of_millisecond}; }
Cell DecimalCell(const std::string& v) { return Cell{.id = TypeId::Decimal, .bytes = v}; }

/// Uses the writer up.
Cell TakeCells(TypeId id, detail::Cells& writer) {
  Cell cell{.id = id, .parts = std::move(Require(writer).cells)};
  Access::StateOf(writer).reset();
  return cell;
}

Cell TakeCells(MapWriter& writer) {
  MapCells& map = Require(writer);
  if (map.key || map.value)
    throw std::runtime_error("the map's last entry was set, but not committed");
  Cell cell{.id = TypeId::Map, .parts = std::move(map.entries)};
  Access::StateOf(writer).reset();
  return cell;
}

Cell Checked(Cell cell, const tarn::DataType& type) {
  tarn::Datum unused;
  Throw(ToDatum(cell, type, unused));
  return cell;
}

void SetCell(detail::Cells& target, size_t index, Cell&& cell) {
  constexpr size_t kMostColumns = 1 << 16;
  CellList& list = Require(target);
  if (index >= (list.element_type ? list.cells.size() : kMostColumns)) {
    throw std::runtime_error(fmt::format("index {} is out of range", index));
  }
  if (index >= list.cells.size()) list.cells.resize(index + 1);
  if (list.element_type) cell = Checked(std::move(cell), *list.element_type);
  list.cells[index] = std::move(cell);
}

size_t ColumnNamed(const GenericRow& row, const std::string& name) {
  const auto& columns = Require(row).columns;
  if (!columns)
    throw std::runtime_error("columns can be set by name only in a row from Table::NewRow");
  return Throw(tarn::FindField(*columns, name, tarn::Code::kClient));
}

void SetMapKey(MapWriter& writer, Cell cell) {
  MapCells& map = Require(writer);
  map.key = Checked(std::move(cell), map.type.children[0].type);
}

void SetMapValue(MapWriter& writer, Cell cell) {
  MapCells& map = Require(writer);
  map.value = Checked(std::move(cell), map.type.children[1].type);
}

template <typename Type>
tarn::DataType CheckedType(const Type& given) {
  tarn::DataType type = Throw(tarn::client::FromPublic(given));
  Throw(type.Validate());
  return type;
}

}  // namespace

namespace detail {

void Cells::SetNull(size_t idx) { SetCell(*this, idx, {}); }
void Cells::SetBool(size_t idx, bool v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetInt32(size_t idx, int32_t v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetInt64(size_t idx, int64_t v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetFloat32(size_t idx, float v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetFloat64(size_t idx, double v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetString(size_t idx, std::string v) { SetCell(*this, idx, CellOf(std::move(v))); }
// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is Fluss's.
void Cells::SetBytes(size_t idx, std::vector<uint8_t> v) { SetCell(*this, idx, CellOf(v)); }
void Cells::SetDate(size_t idx, Date d) { SetCell(*this, idx, CellOf(d)); }
void Cells::SetTime(size_t idx, Time t) { SetCell(*this, idx, CellOf(t)); }
void Cells::SetTimestampNtz(size_t idx, Timestamp ts) { SetCell(*this, idx, CellOf(ts)); }
void Cells::SetTimestampLtz(size_t idx, Timestamp ts) { SetCell(*this, idx, CellOf(ts)); }
void Cells::SetDecimal(size_t idx, const std::string& value) {
  SetCell(*this, idx, DecimalCell(value));
}
void Cells::SetArray(size_t idx, ArrayWriter&& writer) {
  SetCell(*this, idx, TakeCells(TypeId::Array, writer));
}
void Cells::SetMap(size_t idx, MapWriter&& writer) { SetCell(*this, idx, TakeCells(writer)); }
void Cells::SetRow(size_t idx, GenericRow&& nested) {
  SetCell(*this, idx, TakeCells(TypeId::Row, nested));
}

}  // namespace detail

GenericRow::GenericRow(size_t field_count) {
  state_ = std::make_shared<CellList>(std::vector<Cell>(field_count));
}

void GenericRow::Reset() {
  for (Cell& cell : Require(*this).cells) cell.id = TypeId::Unknown;
}

void GenericRow::Set(const std::string& name, std::nullptr_t) { SetNull(ColumnNamed(*this, name)); }
void GenericRow::Set(const std::string& name, const char* v) {
  v == nullptr ? Set(name, nullptr) : Set(name, std::string(v));
}
void GenericRow::Set(const std::string& name, bool v) { SetBool(ColumnNamed(*this, name), v); }
void GenericRow::Set(const std::string& name, int32_t v) { SetInt32(ColumnNamed(*this, name), v); }
void GenericRow::Set(const std::string& name, int64_t v) { SetInt64(ColumnNamed(*this, name), v); }
void GenericRow::Set(const std::string& name, float v) { SetFloat32(ColumnNamed(*this, name), v); }
void GenericRow::Set(const std::string& name, double v) { SetFloat64(ColumnNamed(*this, name), v); }
void GenericRow::Set(const std::string& name, std::string v) {
  SetString(ColumnNamed(*this, name), std::move(v));
}
void GenericRow::Set(const std::string& name, std::vector<uint8_t> v) {
  SetBytes(ColumnNamed(*this, name), std::move(v));
}
void GenericRow::Set(const std::string& name, Date d) { SetDate(ColumnNamed(*this, name), d); }
void GenericRow::Set(const std::string& name, Time t) { SetTime(ColumnNamed(*this, name), t); }
void GenericRow::Set(const std::string& name, Timestamp ts) {
  SetTimestampNtz(ColumnNamed(*this, name), ts);
}
void GenericRow::Set(const std::string& name, ArrayWriter&& writer) {
  SetArray(ColumnNamed(*this, name), std::move(writer));
}
void GenericRow::Set(const std::string& name, MapWriter&& writer) {
  SetMap(ColumnNamed(*this, name), std::move(writer));
}
void GenericRow::Set(const std::string& name, GenericRow&& nested) {
  SetRow(ColumnNamed(*this, name), std::move(nested));
}

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are Fluss's.
ArrayWriter::ArrayWriter(size_t size, DataType element_type) {
  state_ = std::make_shared<CellList>(std::vector<Cell>(size), CheckedType(element_type));
}

ArrayWriter::ArrayWriter(size_t size, std::shared_ptr<arrow::DataType> element_type) {
  state_ = std::make_shared<CellList>(std::vector<Cell>(size), CheckedType(element_type));
}

MapWriter::MapWriter(size_t, DataType key_type, DataType value_type) {
  state_ = std::make_shared<MapCells>(
      tarn::DataType::Map(CheckedType(key_type), CheckedType(value_type)));
}

MapWriter::MapWriter(size_t, std::shared_ptr<arrow::DataType> key_type,
                     std::shared_ptr<arrow::DataType> value_type) {
  state_ = std::make_shared<MapCells>(
      tarn::DataType::Map(CheckedType(key_type), CheckedType(value_type)));
}
// NOLINTEND(performance-unnecessary-value-param)

size_t ArrayWriter::Size() const noexcept { return state_ ? state_->cells.size() : 0; }

void MapWriter::SetKeyBool(bool k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyInt32(int32_t k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyInt64(int64_t k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyFloat32(float k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyFloat64(double k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyString(const std::string& k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyBytes(const std::vector<uint8_t>& k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyDate(Date k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyTime(Time k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyTimestamp(Timestamp k) { SetMapKey(*this, CellOf(k)); }
void MapWriter::SetKeyDecimal(const std::string& k) { SetMapKey(*this, DecimalCell(k)); }

void MapWriter::SetValueBool(bool v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueInt32(int32_t v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueInt64(int64_t v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueFloat32(float v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueFloat64(double v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueString(const std::string& v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueBytes(const std::vector<uint8_t>& v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueDate(Date v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueTime(Time v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueTimestamp(Timestamp v) { SetMapValue(*this, CellOf(v)); }
void MapWriter::SetValueDecimal(const std::string& v) { SetMapValue(*this, DecimalCell(v)); }
void MapWriter::SetValueNull() { SetMapValue(*this, {}); }
void MapWriter::SetValueArray(ArrayWriter&& v) { SetMapValue(*this, TakeCells(TypeId::Array, v)); }
void MapWriter::SetValueMap(MapWriter&& v) { SetMapValue(*this, TakeCells(v)); }
void MapWriter::SetValueRow(GenericRow&& v) { SetMapValue(*this, TakeCells(TypeId::Row, v)); }

void MapWriter::Commit() {
  MapCells& map = Require(*this);
  if (!map.key) throw std::runtime_error("a map's entry needs a key");
  if (!map.value) SetValueNull();
  map.entries.push_back(*std::exchange(map.key, std::nullopt));
  map.entries.push_back(*std::exchange(map.value, std::nullopt));
}

}  // namespace fluss
