// fluss::Connection, fluss::Table and the lookupers.

#include "tarn/client/handle.h"
#include "tarn/client/key_reader.h"

namespace fluss {
namespace {

template <typename Builder>
Builder BuilderOn(const std::shared_ptr<tarn::client::OpenTable>& table) {
  Builder builder;
  detail::Access::StateOf(builder) = table;
  return builder;
}

}  // namespace

Result Connection::Create(const Configuration& config, Connection& out) {
  return tarn::client::ToPublic(tarn::client::Session::Open(config).Value(&out.state_));
}

Result Connection::GetAdmin(Admin& out) {
  return Run(*this, [&]() -> tarn::Status {
    detail::Access::StateOf(out) = state_;
    return {};
  });
}

Result Connection::GetTable(const TablePath& table_path, Table& out) {
  return Run(*this, [&] {
    return tarn::client::OpenTable::Open(state_, tarn::client::FromPublic(table_path))
        .Value(&detail::Access::StateOf(out));
  });
}

TableAppend Table::NewAppend() { return BuilderOn<TableAppend>(state_); }
TableUpsert Table::NewUpsert() { return BuilderOn<TableUpsert>(state_); }
TableLookup Table::NewLookup() { return BuilderOn<TableLookup>(state_); }
TableScan Table::NewScan() { return BuilderOn<TableScan>(state_); }

GenericRow Table::NewRow() const {
  GenericRow row(state_ ? state_->columns().size() : 0);
  if (state_) detail::Access::StateOf(row)->columns = {state_, &state_->columns()};
  return row;
}

TableInfo Table::GetTableInfo() const {
  return state_ ? tarn::client::ToPublic(state_->info()) : TableInfo();
}
TablePath Table::GetTablePath() const {
  return state_ ? tarn::client::ToPublic(state_->info().path) : TablePath();
}
bool Table::HasPrimaryKey() const { return state_ && state_->HasPrimaryKey(); }
std::shared_ptr<arrow::Schema> Table::GetArrowSchema() const {
  return state_ ? state_->schema() : nullptr;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is Fluss's.
Result Table::NewPrefixLookup(std::vector<std::string> lookup_columns, PrefixLookuper& out) {
  return Run(*this, [&] {
    return tarn::client::KeyReader::ForPrefixes(state_, lookup_columns)
        .Value(&detail::Access::StateOf(out));
  });
}

Result TableLookup::CreateLookuper(Lookuper& out) {
  return Run(*this, [&] {
    return tarn::client::KeyReader::ForKeys(state_).Value(&detail::Access::StateOf(out));
  });
}

Result Lookuper::Lookup(const GenericRow& pk_row, LookupResult& out) {
  out = {};
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto* cells, StateOrError(pk_row));
    ARROW_ASSIGN_OR_RAISE(auto rows, state_->Find(*cells));
    out = detail::Access::ViewOf<LookupResult>(std::move(rows), 0);
    return {};
  });
}

Result PrefixLookuper::PrefixLookup(const GenericRow& prefix_row, PrefixLookupResult& out) {
  out = {};
  return Run(*this, [&]() -> tarn::Status {
    ARROW_ASSIGN_OR_RAISE(const auto* cells, StateOrError(prefix_row));
    return state_->Find(*cells).Value(&out.rows_);
  });
}

}  // namespace fluss
