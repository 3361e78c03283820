// Appends to a log table, and reads it back. Usage: log_table [HOST:PORT]
#include <iostream>

#include <fluss.hpp>

namespace {

void Check(const fluss::Result& result) {
  if (!result.Ok()) throw std::runtime_error(result.error_message);
}

void Run(const fluss::Configuration& config) {
  fluss::Connection connection;
  fluss::Admin admin;
  Check(fluss::Connection::Create(config, connection));
  Check(connection.GetAdmin(admin));

  const fluss::TablePath path("fluss", "example_readings");
  const auto schema = fluss::Schema::NewBuilder()
                          .AddColumn("sensor", fluss::DataType::String())
                          .AddColumn("celsius", fluss::DataType::Double())
                          .Build();
  Check(admin.DropTable(path, true));
  Check(admin.CreateTable(
      path, fluss::TableDescriptor::NewBuilder().SetSchema(schema).SetBucketCount(1).Build()));

  fluss::Table table;
  fluss::AppendWriter writer;
  Check(connection.GetTable(path, table));
  Check(table.NewAppend().CreateWriter(writer));
  constexpr size_t kRows = 3;
  for (size_t i = 0; i < kRows; ++i) {
    fluss::GenericRow row = table.NewRow();
    row.Set("sensor", "roof-" + std::to_string(i));
    row.Set("celsius", 20.5 + static_cast<double>(i));
    Check(writer.Append(row));
  }
  Check(writer.Flush());

  fluss::LogScanner scanner;
  Check(table.NewScan().CreateLogScanner(scanner));
  Check(scanner.Subscribe(0, fluss::EARLIEST_OFFSET));
  fluss::ScanRecords records;
  for (size_t seen = 0; seen < kRows; seen += records.Count()) {
    Check(scanner.Poll(1000, records));
    for (const fluss::ScanRecord& record : records) {
      std::cout << record.offset << ' ' << record.row.GetString("sensor") << ' '
                << record.row.GetFloat64("celsius") << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    fluss::Configuration config;
    if (argc > 1) config.bootstrap_servers = argv[1];
    Run(config);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
