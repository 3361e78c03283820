#include <cmath>
#include <filesystem>
#include <random>

#include "tarn/cli/connect.h"
#include "tarn/cli/settings.h"
#include "tarn/cli/stop_signal.h"
#include "tarn/cli/terminal.h"
#include "tarn/node/node.h"
#include "tarn/transfer/chunk_sender.h"

namespace tarn::cli {
namespace {

constexpr char kDemoTables[] = R"(
CREATE TABLE events (user_id BIGINT, event_time TIMESTAMP_LTZ(3), kind STRING, amount DECIMAL(8, 2))
COMMENT 'In order for each user in the stream, and by day in the lake'
DISTRIBUTED BY (user_id) INTO 8 BUCKETS
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '10s',
      'table.datalake.iceberg.partition-spec' = 'days(event_time)');

CREATE TABLE spending (user_id BIGINT PRIMARY KEY NOT ENFORCED, orders BIGINT, total DECIMAL(12, 2))
COMMENT 'Each purchase is added to the row of its user'
WITH ('table.datalake.enabled' = 'true', 'table.datalake.freshness' = '10s',
      'table.merge-engine' = 'aggregation', 'fields.orders.agg' = 'sum', 'fields.total.agg' = 'sum');
)";

constexpr char kDemoQuery[] =
    "SELECT kind, count(*) AS events, sum(amount) AS amount FROM events GROUP BY kind ORDER BY 2 "
    "DESC";

/// Makes up what a web shop's visitors do.
class Shop {
 public:
  Status Open(Client& server) {
    ARROW_ASSIGN_OR_RAISE(auto events, server.OpenStream("events"));
    ARROW_ASSIGN_OR_RAISE(auto spending, server.OpenStream("spending"));
    return events_.Open(std::move(events)) & spending_.Open(std::move(spending));
  }

  /// Writes events that are spread over the time up to now.
  Status Write(int64_t count, Millis span) {
    constexpr const char* kKinds[] = {"view",   "view",   "view", "view",
                                      "search", "search", "cart", "purchase"};
    const int64_t start = SystemClock().NowMs() - span.count();
    for (int64_t i = 0; i < count; ++i) {
      const auto user = static_cast<int64_t>(random_() % 5000);
      const std::string kind = kKinds[random_() % std::size(kKinds)];
      const Datum cents = kind == "purchase" ? Datum(Int128{199 + random_() % 12000}) : Datum();
      ARROW_RETURN_NOT_OK(events_.Add({user, start + span.count() * i / count, kind, cents}, {}));
      if (!cents.IsNull()) ARROW_RETURN_NOT_OK(spending_.Add({user, int64_t{1}, cents}, {}));
    }
    written_ += count;
    ARROW_RETURN_NOT_OK(events_.Send({written_}) & spending_.Send({written_}));
    return events_.Flush() & spending_.Flush();
  }

 private:
  transfer::ChunkSender events_, spending_;
  std::mt19937_64 random_{std::random_device()()};
  int64_t written_ = 0;
};

Status Demonstrate(const Node& node, bool once) {
  const ClientArgs client{.server = node.address().ToString()};
  ARROW_RETURN_NOT_OK(Sql(client, {.text = kDemoTables}));
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  Shop shop;
  ARROW_RETURN_NOT_OK(shop.Open(server));
  ARROW_RETURN_NOT_OK(shop.Write(3000, std::chrono::days(30)));
  ARROW_RETURN_NOT_OK(LakeSync(client, std::nullopt));
  ARROW_RETURN_NOT_OK(
      PrintResult(fmt::format("\nA month of events is in the lake.\n\n> {}\n", kDemoQuery)));
  ARROW_RETURN_NOT_OK(Sql(client, {.text = kDemoQuery}));
  if (once) return Status::OK();
  const std::string at = client.server == ClientArgs().server ? "" : " --server " + client.server;
  ARROW_RETURN_NOT_OK(PrintResult(fmt::format(R"(
More are arriving. Watch them at http://{1}, or from another terminal:

  tarn sql -e 'SELECT * FROM spending ORDER BY total DESC LIMIT 5'{0}
  tarn consume events --from latest --follow{0}
  tarn lake status events{0}

Ctrl-C ends the demo.
)",
                                              at, node.http_address().ToString())));
  constexpr Millis kPause(200);
  for (double turn = 0; !AwaitStop(kPause); turn += 0.02)
    ARROW_RETURN_NOT_OK(shop.Write(std::lround(100 + 60 * std::sin(turn)), kPause));
  return Status::OK();
}

Status RunDemo(const ServeArgs& args, bool once) {
  ARROW_ASSIGN_OR_RAISE(const ServerConfig config, ConfigOf(args));
  ARROW_ASSIGN_OR_RAISE(const auto node, Node::Start(config));
  const Status shown = Demonstrate(*node, once);
  return shown & node->Stop();
}

}  // namespace

Status Demo(ServeArgs args, bool once) {
  PrepareToServe();
  std::error_code error;
  if (once) args.port = args.port.value_or(0), args.http_port = args.http_port.value_or(0);
  if (args.data_dir) {
    if (std::filesystem::is_empty(*args.data_dir, error) || error) return RunDemo(args, once);
    return Error(Code::kInvalid, "{} is not empty; give the demo a new directory", *args.data_dir);
  }
  std::string scratch = std::filesystem::temp_directory_path() / "tarn-demo-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr)
    return Error(Code::kStorage, "cannot make {}; name a directory with --data-dir", scratch);
  args.data_dir = scratch;
  Status outcome = RunDemo(args, once);
  std::filesystem::remove_all(scratch, error);
  return outcome;
}

}  // namespace tarn::cli
