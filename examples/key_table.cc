// Upserts into a primary-key table, and looks a key up. Usage: key_table [HOST:PORT]
#include <iostream>

#include <fluss.hpp>

namespace {

void Check(const fluss::Result& result) {
  if (!result.Ok()) throw std::runtime_error(result.error_message);
}

fluss::Table NewStockTable(fluss::Connection& connection) {
  const fluss::TablePath path("fluss", "example_stock");
  const auto schema = fluss::Schema::NewBuilder()
                          .AddColumn("item", fluss::DataType::String())
                          .AddColumn("price", fluss::DataType::Decimal(8, 2))
                          .AddColumn("count", fluss::DataType::Int())
                          .SetPrimaryKeys({"item"})
                          .Build();
  fluss::Admin admin;
  fluss::Table table;
  Check(connection.GetAdmin(admin));
  Check(admin.DropTable(path, true));
  Check(admin.CreateTable(path, fluss::TableDescriptor::NewBuilder().SetSchema(schema).Build()));
  Check(connection.GetTable(path, table));
  return table;
}

void Run(const char* server) {
  fluss::Connection connection;
  Check(fluss::Connection::Create({server}, connection));
  fluss::Table table = NewStockTable(connection);

  fluss::GenericRow row = table.NewRow();
  row.Set("item", "rope");
  row.Set("price", "12.50");
  row.Set("count", 7);
  fluss::UpsertWriter whole;
  Check(table.NewUpsert().CreateWriter(whole));
  Check(whole.Upsert(row));
  Check(whole.Flush());

  // This writer leaves the price as it is.
  row.Set("price", nullptr);
  row.Set("count", 6);
  fluss::UpsertWriter counts;
  Check(table.NewUpsert().PartialUpdateByName({"item", "count"}).CreateWriter(counts));
  Check(counts.Upsert(row));
  Check(counts.Flush());

  fluss::Lookuper lookuper;
  fluss::LookupResult found;
  Check(table.NewLookup().CreateLookuper(lookuper));
  Check(lookuper.Lookup(row, found));
  std::cout << found.GetInt32("count") << " at " << found.GetDecimalString("price") << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Run(argc > 1 ? argv[1] : "127.0.0.1:9123");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
