#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/client/session.h"
#include "tarn/stream/table.h"

namespace tarn::client {

/// What a fluss::Table refers to: a table that is reached by Fluss's protocol.
class OpenTable final : public stream::Table {
 public:
  static Result<std::shared_ptr<OpenTable>> Open(std::shared_ptr<Session> session,
                                                 const TablePath& path);

  Session& session() const { return *session_; }
  /// Where the bucket's owner is.
  Result<Address> LeaderOf(BucketId bucket);

  bool IsRetriable(const Status& status) const override { return client::IsRetriable(status); }
  std::unique_ptr<stream::BucketServer> ServerOf(stream::NodeId node) override;
  Result<int64_t> NewWriterId(stream::NodeId node) override;
  Result<std::vector<PartitionId>> ListPartitions(const Properties& spec) override;
  Result<bool> HasRows(const std::vector<std::string>& columns, const std::string& filter) override;

 private:
  OpenTable(std::shared_ptr<Session> session, TableInfo info);

  Address AddressOfNode(stream::NodeId node);
  Result<Placement> Locate(const PartitionRef& partition) override;
  Status CreatePartition(const Properties& spec) override;
  Result<Schema> GetSchema(SchemaId schema_id) override;
  Result<std::shared_ptr<Table>> Reopen() override;

  const std::shared_ptr<Session> session_;
  Mutex addresses_mutex_;
  std::map<stream::NodeId, Address> addresses_ GUARDED_BY(addresses_mutex_);
};

/// Fails if a setting of writers, which is text, has a value that there is not. A table can be
/// opened and read all the same.
Status CheckWriterSettings(const fluss::Configuration& config, bool appends);

/// Positions, or else names, as positions among a table's columns.
Result<std::vector<int>> ChosenColumns(const OpenTable& table, const std::vector<size_t>& indexes,
                                       const std::vector<std::string>& names, Code code);

}  // namespace tarn::client
