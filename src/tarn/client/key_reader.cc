#include "tarn/client/key_reader.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/stream/key_writer.h"

namespace tarn::client {
namespace {

Result<std::vector<std::string>> AskForPrefix(OpenTable& table, BucketId bucket,
                                              const std::string& prefix) {
  pb::PrefixLookupRequest request;
  request.set_table_id(table.info().id);
  auto& part = *request.add_buckets_req();
  SetBucket(part, bucket);
  part.add_keys(prefix);
  ARROW_ASSIGN_OR_RAISE(const Address leader, table.LeaderOf(bucket));
  ARROW_ASSIGN_OR_RAISE(const auto response,
                        table.session().Call(api::kPrefixLookup, request, leader));
  if (response.buckets_resp_size() != 1)
    return Error(Code::kNetwork, "the server left a bucket out of its answer");
  ARROW_RETURN_NOT_OK(ErrorOf(response.buckets_resp(0)));
  std::vector<std::string> values;
  for (const pb::PbValueList& list : response.buckets_resp(0).value_lists())
    values.assign(list.values().begin(), list.values().end());
  return values;
}

}  // namespace

Result<std::shared_ptr<const KeyReader>> KeyReader::ForKeys(
    const std::shared_ptr<OpenTable>& table) {
  ARROW_RETURN_NOT_OK(CheckHasPrimaryKey(*table));
  ARROW_ASSIGN_OR_RAISE(auto router, stream::RowRouter::For(table, false));
  ARROW_ASSIGN_OR_RAISE(KeyEncoder key, KeyEncoder::ForPrimaryKey(table->descriptor()));
  return std::make_shared<const KeyReader>(table, std::move(router), std::move(key),
                                           FlagsOf(*table, table->descriptor().schema.primary_key),
                                           false);
}

Result<std::shared_ptr<const KeyReader>> KeyReader::ForPrefixes(
    const std::shared_ptr<OpenTable>& table, const std::vector<std::string>& columns) {
  ARROW_RETURN_NOT_OK(CheckHasPrimaryKey(*table));
  const TableDescriptor& descriptor = table->descriptor();
  const std::vector<std::string>& bucket_key = descriptor.bucket_keys;
  std::vector<std::string> rest = columns;
  for (const std::string& name : descriptor.partition_keys) {
    if (std::erase(rest, name) == 0)
      return Error(Code::kClient,
                   "the columns of a prefix lookup must contain the partition key '{}'", name);
  }
  if (rest != bucket_key) {
    return Error(Code::kClient,
                 "the columns of a prefix lookup must contain all bucket keys, ({}), in order, and "
                 "no others but partition keys",
                 Join(bucket_key));
  }
  const std::vector<std::string> stored = StoredKeyOf(descriptor);
  if (std::ranges::mismatch(bucket_key, stored).in1 != bucket_key.end()) {
    return Error(Code::kClient,
                 "a prefix lookup needs a primary key that starts with the bucket key, ({})",
                 Join(bucket_key));
  }
  ARROW_ASSIGN_OR_RAISE(auto router, stream::RowRouter::For(table, false));
  ARROW_ASSIGN_OR_RAISE(KeyEncoder key, KeyEncoder::ForPrefix(descriptor));
  return std::make_shared<const KeyReader>(table, std::move(router), std::move(key),
                                           FlagsOf(*table, columns), bucket_key != stored);
}

Result<std::vector<std::string>> KeyReader::Ask(const std::vector<Datum>& row,
                                                const std::string& key) const {
  ARROW_ASSIGN_OR_RAISE(const BucketId bucket, router_.Route(row));
  if (by_prefix_) return AskForPrefix(*table_, bucket, key);
  ARROW_ASSIGN_OR_RAISE(stream::Values found, table_->Lookup(bucket, {&key, 1}));
  std::vector<std::string> values;
  for (std::optional<std::string>& value : found) {
    if (value) values.push_back(*std::move(value));
  }
  return values;
}

Result<std::shared_ptr<const ValueColumn>> KeyReader::Find(const CellList& cells) const {
  std::vector<Datum> row;
  std::string key;
  ARROW_RETURN_NOT_OK(cells.ToRow(table_->columns(), is_key_, row));
  ARROW_RETURN_NOT_OK(key_.Encode(row, key));
  const auto values = table_->Retrying([&] { return Ask(row, key); },
                                       table_->session().config().lookup_max_retries);
  if (CodeOf(values.status()) == Code::kPartitionNotExist) return nullptr;
  ARROW_RETURN_NOT_OK(values);
  if (values->empty()) return nullptr;
  ARROW_ASSIGN_OR_RAISE(RowsPtr rows, table_->RowsOfValues({values->begin(), values->end()},
                                                           table_->stored_columns()));
  return ValueColumn::Of(std::move(rows), row_type_);
}

}  // namespace tarn::client
