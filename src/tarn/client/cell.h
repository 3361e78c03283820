#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fluss.hpp"
#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn::client {

/// A value as a program has set it, before its column's type is known.
struct Cell {
  /// Unknown for a null. Int and BigInt, and the two timestamps, stand for each other.
  fluss::TypeId id = fluss::TypeId::Unknown;
  int64_t number = 0;  ///< Times are in milliseconds.
  int32_t nanos = 0;
  double real = 0;
  std::string bytes;
  std::vector<Cell> parts;  ///< As in a Datum.
};

/// Fails with kClient unless the type can hold the cell.
Status ToDatum(const Cell& cell, const DataType& type, Datum& out);

/// What a fluss::GenericRow or a fluss::ArrayWriter refers to.
struct CellList {
  /// As a row of these columns. Those that `wanted` leaves out become null.
  Status ToRow(const std::vector<Field>& fields, const std::vector<bool>& wanted,
               std::vector<Datum>& out) const;

  std::vector<Cell> cells;
  std::optional<DataType> element_type;               ///< Of an array.
  std::shared_ptr<const std::vector<Field>> columns;  ///< Of a row that knows its table.
};

/// What a fluss::MapWriter refers to.
struct MapCells {
  DataType type;
  std::optional<Cell> key, value;
  std::vector<Cell> entries;
};

}  // namespace tarn::client
