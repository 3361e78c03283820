#pragma once

#include <string>
#include <vector>

#include "tarn/sql/duckdb/column_uses.h"
#include "tarn/sql/duckdb/file_text.h"

namespace tarn::sql {

/// How a CSV or JSON file spells its values, by the options of the query or by the values.
struct FileSpelling {
  bool is_json = false;
  bool has_semicolons = false;  ///< Between values, which is the sign of a decimal comma.
  bool ignores_errors = false;
  std::string decimal_separator, thousands, date_format, timestamp_format;
  bool shows_point = false, shows_day_first = false, shows_month_first = false;
};

/// Works out the SQL that gives the exact values of a file's column from their text.
class FileColumn {
 public:
  /// `type` is DuckDB's guess or, with `is_declared`, what the query's options say.
  FileColumn(std::string name, duckdb::LogicalType type, bool is_declared, ColumnUse use,
             const FileSpelling& spelling);

  const std::string& name() const { return name_; }
  const duckdb::LogicalType& type() const { return type_; }
  bool is_declared() const { return is_declared_; }
  /// Of the same shape as the values, with text for each of their parts.
  duckdb::LogicalType TextType() const;
  /// `text` is an expression of TextType. The result has a decimal point in its numbers.
  std::string PlainText(const std::string& text) const;
  /// It must see all of PlainText before Convert is called.
  TextSurvey& survey() { return survey_; }

  struct Conversion {
    std::string sql;
    bool is_needed = true;  ///< False if DuckDB's own reading gives the same values.
  };
  /// A refusal is an expression that fails, so it harms no query that leaves the column alone.
  Conversion Convert(const std::string& text, Bridge& bridge) const;

 private:
  bool IsCopied() const { return use_.target != nullptr && !is_declared_; }
  bool IsCopiedToText() const;
  /// The format that the query gives for the column's dates, if any.
  std::string GivenFormat() const;
  duckdb::LogicalType TypeToSurvey() const;
  duckdb::LogicalType ExactType(const TextSurvey& values, const std::string& field,
                                Bridge& bridge) const;
  /// Why the values have no one reading. Empty if they have.
  std::string Doubt(const TextSurvey& values, bool is_inner) const;
  std::string WayToDeclare(const std::string& type) const;
  /// The values in the type `exact`, whatever the statement then makes of them.
  Conversion Read(const std::string& text, const duckdb::LogicalType& exact) const;
  /// WHEN clauses that refuse a `value` which the statement would change on its way to the table.
  std::string Guards(const std::string& text, const std::string& value,
                     const duckdb::LogicalType& exact) const;

  std::string name_;
  duckdb::LogicalType guess_;
  duckdb::LogicalType type_;  ///< The guess, but text for the parts that are only copied to text.
  bool is_declared_;
  ColumnUse use_;
  const FileSpelling& spelling_;
  TextSurvey survey_;
};

/// An expression that fails with a message about the column.
std::string RefusalSql(const std::string& column, const std::string& why);

}  // namespace tarn::sql
