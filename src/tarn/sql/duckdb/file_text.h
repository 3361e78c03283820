#pragma once

// The values of a CSV or JSON file, as the text that the file has for them.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/sql/duckdb/bridge.h"

namespace tarn::sql {

/// Adds the SQL functions that the queries of files call.
///
/// `tarn_json_members(object, NULL::T)` reads JSON as a T of structs, lists, maps and text. A
/// number keeps its digits, which DuckDB's parser would round. `tarn_iso_date(text, month_first)`
/// spells a date such as 13/01/2026 as a cast takes it.
void AddTextFunctions(duckdb::DuckDB& engine);

/// The types directly inside a list, a map or a struct. A map has one, the struct of its entries.
std::vector<duckdb::LogicalType> InnerTypes(const duckdb::LogicalType& type);
duckdb::LogicalType WithInnerTypes(const duckdb::LogicalType& type,
                                   const std::vector<duckdb::LogicalType>& inner);

/// It is also told whether the path ends at this part.
using ChangePart =
    std::function<duckdb::LogicalType(const duckdb::LogicalType& part, bool is_reached)>;

/// The type with `change` made to the part that a path leads to, or to the last on the way that is
/// no list or struct. With `alone`, structs keep only the field on the path. Nothing if the type
/// lacks the part.
std::optional<duckdb::LogicalType> WithPart(const duckdb::LogicalType& type,
                                            std::span<const std::string> path, bool alone,
                                            const ChangePart& change);

/// What the texts of a column show, where they are meant as values of one type.
struct TextSurvey {
  explicit TextSurvey(duckdb::LogicalType meant);

  /// Whether there is anything to learn about values of the type.
  bool IsNeeded() const;
  void See(duckdb::Vector& texts, duckdb::idx_t count);

  duckdb::LogicalType type;
  std::vector<TextSurvey> parts;  ///< Of its InnerTypes.

  // Each string is the first such value, or empty.
  std::string long_number;      ///< With more digits than a DOUBLE keeps.
  std::string doubtful_number;  ///< Such as 1.234, which is over a thousand with a decimal comma.
  bool shows_point = false;
  bool is_finite = true;
  int64_t whole_digits = 0, scale = 0;

  std::string local_date;     ///< That is not in ISO 8601.
  std::string doubtful_date;  ///< That is one date with its day first, and another with its month.
  std::string unclear_date;   ///< That no order settles, as with a year of two digits.
  bool shows_day_first = false, shows_month_first = false, lacks_points = false;
  bool has_nanos = false;

 private:
  void SeeNumber(std::string_view text);
  void SeeDate(std::string_view text);
};

}  // namespace tarn::sql
