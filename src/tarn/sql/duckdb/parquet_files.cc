// DuckDB reads microseconds of an instant in a Parquet file, and a DOUBLE of a DECIMAL with over
// 38 digits.

#include <algorithm>
#include <array>

#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/serde/times.h"
#include "tarn/sql/duckdb/file_call.h"
#include "tarn/sql/duckdb/file_column.h"
#include "tarn/textio/columnar_file.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/common/type_visitor.hpp>

namespace tarn::sql {
namespace {

bool IsInNanos(const arrow::DataType& type) {
  return (type.id() == arrow::Type::TIMESTAMP || type.id() == arrow::Type::TIME64) &&
         TimeUnitsOf(type) == 1'000'000'000;
}

bool IsWideDecimal(const arrow::DataType& type) {
  const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&type);
  return decimal != nullptr && decimal->precision() > 38;
}

bool HasNanoDigits(const arrow::ArrayData& values) {
  for (int64_t i = 0; IsInNanos(*values.type) && i < values.length; ++i) {
    if (values.IsValid(i) && values.GetValues<int64_t>(1)[i] % 1000 != 0) return true;
  }
  return false;
}

template <typename Test>
bool AnyPartOf(const arrow::ArrayData& values, const Test& test) {
  return test(values) || std::ranges::any_of(values.child_data, [&](const auto& child) {
           return AnyPartOf(*child, test);
         });
}

template <typename Test>
bool AnyPartOf(const DataType& type, const Test& test) {
  return test(type) || std::ranges::any_of(type.children, [&](const Field& child) {
           return AnyPartOf(child.type, test);
         });
}

/// A column that an INSERT may need more digits of than DuckDB reads.
struct Suspect {
  std::string name;
  duckdb::LogicalType type;
  bool needs_nanos = false, needs_digits = false;
  const char* loss = nullptr;  ///< Once it is found.
};

bool HasTimes(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return std::ranges::any_of(std::array{TIMESTAMP_TZ, TIMESTAMP, TIME, TIME_TZ},
                             [&](auto id) { return duckdb::TypeVisitor::Contains(type, id); });
}

bool HasDoubles(const duckdb::LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, duckdb::LogicalTypeId::DOUBLE);
}

Suspect SuspectOf(const std::string& name, const duckdb::LogicalType& type, const ColumnUse& use) {
  const auto holds_nanos = [](const DataType& to) {
    return to.HasPrecision() && to.kind != TypeKind::kDecimal && to.precision > 6;
  };
  const auto holds_digits = [](const DataType& to) {
    return to.kind == TypeKind::kDecimal || to.kind == TypeKind::kBigInt;
  };
  const bool is_copied = use.target != nullptr;
  Suspect suspect{
      name, type,
      HasTimes(type) && (is_copied ? AnyPartOf(*use.target, holds_nanos) : use.wants_nanos),
      HasDoubles(type) && (!is_copied || AnyPartOf(*use.target, holds_digits))};
  // Text holds every digit.
  for (const auto& [path, text] : use.texts) {
    WithPart(type, path, true, [&](const duckdb::LogicalType& part, bool) {
      suspect.needs_nanos = suspect.needs_nanos || HasTimes(part);
      suspect.needs_digits = suspect.needs_digits || HasDoubles(part);
      return part;
    });
  }
  return suspect;
}

/// Reads the file only as far as there is something to find.
Status FindLosses(const std::string& path, std::vector<Suspect>& suspects, const Bridge& bridge) {
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::ReadableFile::Open(path));
  bool is_done = false;
  const auto look = [&](const arrow::RecordBatch& batch, double) {
    if (bridge.interrupted) return Error(Code::kCancelled, "interrupted");
    is_done = true;
    for (Suspect& suspect : suspects) {
      const auto column = batch.GetColumnByName(suspect.name);
      if (column == nullptr || suspect.loss != nullptr) continue;
      const auto has = [&](const auto& test) {
        return AnyPartOf(*column->data(), [&](const auto& part) { return test(*part.type); });
      };
      if (suspect.needs_digits && has(IsWideDecimal)) {
        suspect.loss = "a DECIMAL of over 38 digits only as a DOUBLE";
      } else if (suspect.needs_nanos && AnyPartOf(*column->data(), HasNanoDigits)) {
        suspect.loss = "this time without its nanoseconds";
      } else if (suspect.needs_nanos && has(IsInNanos)) {
        is_done = false;
      }
    }
    return is_done ? Error(Code::kCancelled, "done") : Status::OK();
  };
  const Status read = Catching(Code::kInvalid, path, [&] { return ReadParquetFile(file, look); });
  return is_done ? Status::OK() : read;
}

duckdb::unique_ptr<duckdb::TableRef> ReplaceParquetCall(duckdb::ClientContext& context,
                                                        duckdb::TableFunctionBindInput& input) {
  const Bridge& bridge = BridgeOf(context);
  if (FileCall::IsOwn(input) || bridge.insert == nullptr || FileCall::IsTraced(context, input))
    return nullptr;
  const FileCall call(context, input);
  std::vector<Suspect> suspects;
  for (size_t i = 0; i < call.names.size(); ++i) {
    Suspect suspect = SuspectOf(call.names[i], call.types[i], call.uses[i]);
    if (suspect.needs_nanos || suspect.needs_digits) suspects.push_back(std::move(suspect));
  }
  if (suspects.empty()) return nullptr;
  for (const auto& file : call.found().file_list->GetAllFiles())
    Throw(FindLosses(file.path, suspects, bridge));
  std::vector<std::string> refusals;
  for (const Suspect& suspect : suspects) {
    if (suspect.loss == nullptr) continue;
    const std::string why = fmt::format(
        "SQL reads {} from Parquet; load the file with `tarn produce`, which keeps every digit",
        suspect.loss);
    refusals.push_back(fmt::format("CASE WHEN {0} IS NOT NULL THEN {1} END::{2} AS {0}",
                                   Quote(suspect.name, '"'), RefusalSql(suspect.name, why),
                                   suspect.type.ToString()));
  }
  if (refusals.empty()) return nullptr;
  return FileCall::Subquery(fmt::format("SELECT * REPLACE ({}) FROM {}", Join(refusals),
                                        call.Sql(call.function, call.options)));
}

}  // namespace

void GuardParquetFiles(duckdb::DuckDB& engine) {
  FileCall::Intercept(engine, {"read_parquet", "parquet_scan"}, ReplaceParquetCall);
}

}  // namespace tarn::sql
