// Tarn's C++ client. Names and signatures are those of Apache Fluss's C++ client, except where a
// comment says "Tarn only". It needs C++17.
//
// Calls report failure in a Result. Handles can be moved but not copied; one that is default-made
// or moved from is not Available, and its calls fail. A handle keeps alive what it was made from.
// Connection, Admin, Table, the writers and the lookupers may be shared between threads, and so may
// whatever has been read. Scanners, builders, and rows that are being set are for one thread at a
// time.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "fluss/admin.hpp"
#include "fluss/configuration.hpp"
#include "fluss/lookups.hpp"
#include "fluss/scanners.hpp"
#include "fluss/writers.hpp"

namespace arrow {
class Schema;
}  // namespace arrow

namespace fluss {

class Table : public detail::Handle<tarn::client::OpenTable> {
 public:
  TableAppend NewAppend();
  TableUpsert NewUpsert();
  TableLookup NewLookup();
  TableScan NewScan();
  /// The columns are the bucket key, with any partition keys. The bucket key starts the primary
  /// key.
  Result NewPrefixLookup(std::vector<std::string> lookup_columns, PrefixLookuper& out);
  /// A row whose columns can be set by name.
  GenericRow NewRow() const;

  /// As of when the table was opened.
  TableInfo GetTableInfo() const;
  TablePath GetTablePath() const;
  bool HasPrimaryKey() const;
  /// Tarn only. The schema of the table's Arrow batches.
  std::shared_ptr<arrow::Schema> GetArrowSchema() const;
};

class Connection : public detail::Handle<tarn::client::Session> {
 public:
  /// Fails if no bootstrap server answers.
  static Result Create(const Configuration& config, Connection& out);

  Result GetAdmin(Admin& out);
  Result GetTable(const TablePath& table_path, Table& out);
};

}  // namespace fluss
