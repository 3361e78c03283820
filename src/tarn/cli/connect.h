#pragma once

#include <memory>
#include <string_view>

#include "fluss.hpp"
#include "tarn/base/clock.h"
#include "tarn/cli/commands.h"
#include "tarn/stream/table.h"

namespace tarn::cli {

/// An open connection.
struct Client {
  static Result<Client> Connect(const ClientArgs& args);

  Result<fluss::Table> OpenTable(std::string_view name);
  /// The same, for loading and tailing.
  Result<std::shared_ptr<stream::Table>> OpenStream(std::string_view name);

  fluss::Configuration config;
  fluss::Connection connection;
  fluss::Admin admin;
};

/// `--timeout`, where a bare number is seconds.
Result<Millis> TimeoutOf(const ClientArgs& args, Millis fallback);

/// "db.table", or "table" in the default database.
fluss::TablePath PathOf(std::string_view name);

}  // namespace tarn::cli
