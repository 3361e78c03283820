#include "tarn/sql/duckdb/engine.h"

#include <filesystem>
#include <thread>

#include "tarn/base/random.h"
#include "tarn/client/convert.h"
#include "tarn/sql/duckdb/bridge.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>

namespace tarn::sql {
namespace {

template <typename Body>
auto CatchingDuckDb(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& exception) {
    const duckdb::ErrorData error(exception);
    if (error.Type() == duckdb::ExceptionType::INTERRUPT)
      return Error(Code::kCancelled, "interrupted");
    return MakeError(Code::kInvalid, error.RawMessage());
  }
}

bool IsWrite(const duckdb::SQLStatement& statement) {
  return statement.type == duckdb::StatementType::INSERT_STATEMENT ||
         statement.type == duckdb::StatementType::DELETE_STATEMENT;
}

duckdb::unique_ptr<duckdb::SQLStatement> ParseOne(const std::string& text) {
  using enum duckdb::StatementType;
  duckdb::Parser parser;
  parser.ParseQuery(text);
  if (parser.statements.size() != 1) Throw(Error(Code::kInvalid, "expected one statement"));
  auto statement = std::move(parser.statements[0]);
  const duckdb::SQLStatement& inner = statement->type == EXPLAIN_STATEMENT
                                          ? *statement->Cast<duckdb::ExplainStatement>().stmt
                                          : *statement;
  // A PIVOT that finds its own columns is several statements in one.
  if (inner.type == SELECT_STATEMENT || inner.type == MULTI_STATEMENT || IsWrite(*statement))
    return statement;
  Throw(MakeError(Code::kInvalid,
                  inner.type == UPDATE_STATEMENT
                      ? "UPDATE is not supported; an INSERT into a primary-key table replaces the "
                        "columns that it names"
                      : "only SELECT, INSERT, DELETE and the EXPLAIN of a SELECT are supported"));
  return nullptr;
}

duckdb::DBConfig& Configure(duckdb::DBConfig& config) {
  config.SetOptionByName("autoinstall_known_extensions", false);
  config.SetOptionByName("autoload_known_extensions", false);
  // It makes the folder only if a query outgrows its memory, and removes it at the end.
  const auto spill =
      std::filesystem::temp_directory_path() / ("tarn-sql-" + SystemRandom().NextUuid());
  config.SetOptionByName("temp_directory", spill.string());
  // Each thread may read a scan, and a server keeps only so many open.
  constexpr unsigned kMostThreads = 16;
  if (std::thread::hardware_concurrency() > kMostThreads)
    config.SetOptionByName("threads", duckdb::Value::BIGINT(kMostThreads));
  return config;
}

constexpr char kBridgeState[] = "tarn bridge";

struct BridgeState : duckdb::ClientContextState {
  explicit BridgeState(Bridge& given) : bridge(given) {}

  Bridge& bridge;
};

class DuckDbEngine final : public QueryEngine {
 public:
  explicit DuckDbEngine(fluss::Connection& tarn) : bridge_{tarn} {
    Throw(tarn.GetAdmin(bridge_.admin));
    connection_.context->registered_state->GetOrCreate<BridgeState>(kBridgeState, bridge_);
    HideOwnViews(*connection_.context);
    // Times are as everywhere in Tarn, whatever the machine's zone and calendar. Two scans of a
    // table may have different filters, which the optimiser cannot see, so it must not share one.
    for (const char* setting : {"SET TimeZone = 'UTC'", "SET Calendar = 'gregorian'",
                                "SET disabled_optimizers = 'common_subplan'"}) {
      if (const auto result = connection_.Query(setting); result->HasError()) result->ThrowError();
    }
    AddTables(engine_, bridge_);
    AlignTimes(engine_, bridge_);
    AddCastMarker(engine_);
    ReadTextFilesExactly(engine_);
    GuardParquetFiles(engine_);
    FixCasts(engine_);
  }

  Result<std::string> Run(const std::string& text, const std::string& database,
                          const RowSink& sink) override {
    bridge_.database = database;
    bridge_.interrupted = false;
    bridge_.statement = text;
    bridge_.nano_instants.clear();
    bridge_.nano_local_times.clear();
    bridge_.pipe_copies.clear();
    return CatchingDuckDb([&]() -> Result<std::string> {
      auto statement = ParseOne(text);
      if (IsWrite(*statement)) return RunWrite(connection_, std::move(statement), bridge_);
      ReadResult(connection_, connection_.SendQuery(text), bridge_, sink);
      return "";
    });
  }

  void Interrupt() override {
    bridge_.interrupted = true;
    connection_.Interrupt();
  }

 private:
  Bridge bridge_;
  duckdb::DBConfig config_;
  duckdb::DuckDB engine_{nullptr, &Configure(config_)};
  duckdb::Connection connection_{engine_};
};

}  // namespace

fluss::TablePath Bridge::PathOf(const std::string& catalog, const std::string& schema,
                                const std::string& table) const {
  if (!catalog.empty() && !schema.empty())
    Throw(Error(Code::kInvalid, "{}.{}.{} is no table; write DATABASE.TABLE", catalog, schema,
                table));
  return {catalog.empty() && schema.empty() ? database : catalog + schema, table};
}

Bridge& BridgeOf(duckdb::ClientContext& context) {
  return context.registered_state->Get<BridgeState>(kBridgeState)->bridge;
}

duckdb::Connection SecondConnection(duckdb::ClientContext& context) {
  duckdb::Connection second(*context.db);
  second.context->registered_state->GetOrCreate<BridgeState>(kBridgeState, BridgeOf(context));
  return second;
}

void Throw(const Status& status) {
  if (!status.ok()) throw duckdb::IOException(status.message());
}

void Throw(const fluss::Result& result) { Throw(client::FromPublic(result)); }

Status QueryEngine::Check(const std::string& text) {
  return CatchingDuckDb([&] {
    ParseOne(text);
    return Status::OK();
  });
}

Result<std::unique_ptr<QueryEngine>> QueryEngine::Start(fluss::Connection& connection) {
  return CatchingDuckDb([&]() -> Result<std::unique_ptr<QueryEngine>> {
    return std::make_unique<DuckDbEngine>(connection);
  });
}

}  // namespace tarn::sql
