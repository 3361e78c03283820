#include "tarn/service/keys.h"

#include "tarn/base/memory_cap.h"
#include "tarn/service/authorization.h"
#include "tarn/tables/lookups.h"

namespace tarn::service {
namespace {

/// Outcomes that are filled in on several threads. The last to let go hands them to `done`.
template <typename T>
std::shared_ptr<PerBucket<T>> Gather(size_t buckets, std::function<void(PerBucket<T>)> done) {
  return {new PerBucket<T>(buckets, T()), [done = std::move(done)](PerBucket<T>* outcomes) {
            done(std::move(*outcomes));
            delete outcomes;
          }};
}

Result<TablePtr> KeyTableOf(const Context& context, Operation operation, TableId table_id,
                            int key_version) {
  ARROW_ASSIGN_OR_RAISE(TablePtr table, AuthorizedTable(context, operation, table_id));
  ARROW_RETURN_NOT_OK(CheckKeyVersion(*table, key_version));
  return table;
}

/// Sets `out`, either before it returns or once the missing keys have been inserted. The size of
/// the rows is subtracted from `bytes_left`.
Status LookUpBucket(KeyStore& store, const TablePtr& table,
                    const std::shared_ptr<const LookupRequest::Bucket>& asked, bool inserts,
                    size_t& bytes_left, const std::shared_ptr<Result<FoundRows>>& out) {
  ARROW_ASSIGN_OR_RAISE(const auto group, KeyGroupOf(store, *table, asked->id));
  ARROW_ASSIGN_OR_RAISE(FoundRows rows,
                        group->Get(asked->id.bucket, table->key_table, asked->keys, bytes_left));
  std::vector<std::string_view> missing;
  for (size_t i = 0; inserts && i < rows.size(); ++i) {
    if (!rows[i]) missing.push_back(asked->keys[i]);
  }
  if (missing.empty()) {
    *out = std::move(rows);
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(auto insertion, InsertionOf(*table, asked->id, missing));
  group->Put(asked->id.bucket, table->key_table, std::move(insertion.first),
             std::move(insertion.second), [group, table, asked, out](const Result<Offset>& put) {
               size_t most = KeyRowsCap().bytes();
               *out = put.ok() ? group->Get(asked->id.bucket, table->key_table, asked->keys, most)
                               : put.status();
             });
  return Status::OK();
}

Result<RowsByPrefix> LookUpPrefixes(KeyStore& store, const Table& table,
                                    const LookupRequest::Bucket& asked, size_t& bytes_left) {
  RowsByPrefix found;
  for (const std::string_view prefix : asked.keys) {
    ARROW_ASSIGN_OR_RAISE(found.emplace_back(),
                          ReadByPrefix(store, table, asked.id, prefix, bytes_left));
  }
  return found;
}

/// `table` is what KeyTableOf has given for the request.
void PutNow(const Context& context, const Result<TablePtr>& table, PutRequest request,
            std::function<void(PerBucket<Offset>)> done) {
  if (!table.ok()) return done(PerBucket<Offset>(request.buckets.size(), table.status()));
  const auto ends = Gather(request.buckets.size(), std::move(done));
  const PutMode mode{std::move(request.targets), request.overwrites};
  const auto expected = context.backend.storage.log.ExpectAppend();  // Until all are handed on.
  for (size_t i = 0; i < request.buckets.size(); ++i) {
    BucketRecords& sent = request.buckets[i];
    auto finish = [ends, i, &refused = context.backend.refused,
                   table = *table](const Result<Offset>& end) {
      refused.Note(table->info, end.status());
      (*ends)[i] = end;
    };
    if (const auto group = KeyGroupOf(context.backend.storage.keys, **table, sent.bucket);
        group.ok()) {
      (*group)->Put(sent.bucket.bucket, (*table)->key_table, std::move(sent.records), mode,
                    std::move(finish));
    } else {
      finish(group.status());
    }
  }
}

}  // namespace

void Put(const Context& context, PutRequest request, std::function<void(PerBucket<Offset>)> done) {
  const auto find = [](const Context& c, const PutRequest& asked) {
    return KeyTableOf(c, Operation::kWrite, asked.table_id, asked.key_version);
  };
  const Result<TablePtr> table = find(context, request);
  // An upsert must not be merged with a row that another engine has changed in an idle table's
  // lake.
  if (!table.ok() || !(*table)->lake || !(*table)->lake->tiering->NoteUse())
    return PutNow(context, table, std::move(request), std::move(done));
  (*table)->lake->tiering->AfterLook(context.backend.workers,
                                     [context, find, done = std::move(done),
                                      held = std::make_shared<PutRequest>(std::move(request))] {
                                       const Result<TablePtr> found = find(context, *held);
                                       PutNow(context, found, std::move(*held), done);
                                     });
}

void Lookup(const Context& context, LookupRequest request, bool inserts,
            std::function<void(PerBucket<FoundRows>)> done) {
  Result<TablePtr> table =
      KeyTableOf(context, Operation::kRead, request.table_id, request.key_version);
  const Status allowed = table.ok() && inserts
                             ? AuthorizeById(context, Operation::kWrite, request.table_id)
                             : table.status();
  if (!allowed.ok()) return done(PerBucket<FoundRows>(request.buckets.size(), allowed));
  const auto tiering = (*table)->lake ? (*table)->lake->tiering : nullptr;
  auto look_up = [&store = context.backend.storage.keys, table = *std::move(table), inserts,
                  asked = std::make_shared<const LookupRequest>(std::move(request)),
                  done = std::move(done)]() mutable {
    const auto found = Gather(asked->buckets.size(), std::move(done));
    size_t bytes_left = KeyRowsCap().bytes();
    for (size_t i = 0; i < asked->buckets.size(); ++i) {
      const Status status = LookUpBucket(store, table, {asked, &asked->buckets[i]}, inserts,
                                         bytes_left, {found, &(*found)[i]});
      if (!status.ok()) (*found)[i] = status;
    }
  };
  auto post = [&workers = context.backend.workers, client = context.client,
               task = std::make_shared<Task>(std::move(look_up))] {
    PostWithCapacity(workers, client, task);
  };
  // Another engine may have changed the keys in the lake of an idle table.
  tiering == nullptr ? post() : tiering->AfterLook(context.backend.workers, std::move(post));
}

Job<Result<PerBucket<RowsByPrefix>>> LookupByPrefix(const Context& context, LookupRequest request) {
  return {context, context.backend.workers, [asked = std::move(request)](const Context& c) {
            const auto table = KeyTableOf(c, Operation::kRead, asked.table_id, asked.key_version);
            size_t bytes_left = KeyRowsCap().bytes();
            PerBucket<RowsByPrefix> found;
            found.reserve(asked.buckets.size());
            for (const LookupRequest::Bucket& bucket : asked.buckets) {
              found.push_back(
                  table.ok() ? LookUpPrefixes(c.backend.storage.keys, **table, bucket, bytes_left)
                             : table.status());
            }
            return found;
          }};
}

Job<Result<KeyScanPage>> ScanKeys(const Context& context, const KeyScanRequest& request) {
  return {context, context.backend.workers, [request](const Context& c) -> Result<KeyScanPage> {
            KeyScanPage page{request.scan_id};
            if (const auto& start = request.start) {
              ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                                    AuthorizedTable(c, Operation::kRead, start->bucket.table));
              ARROW_ASSIGN_OR_RAISE(const auto keys, table->KeysOf(start->bucket.id));
              ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, keys->OpenCursor());
              page.log_offset = cursor.offset();
              ARROW_ASSIGN_OR_RAISE(page.scan_id,
                                    c.backend.key_scans.Open(std::move(cursor), start->max_rows));
            }
            ARROW_ASSIGN_OR_RAISE(
                const KeyScans::Page read,
                c.backend.key_scans.Next(page.scan_id, request.sequence, request.max_bytes));
            page.has_more = read.has_more;
            if (!read.values.empty()) page.records = MakeValueBatch(read.values);
            return page;
          }};
}

Job<Status> CloseKeyScan(const Context& context, const std::string& scan_id) {
  return {context, context.backend.workers, [scan_id](const Context& c) {
            c.backend.key_scans.Close(scan_id);
            return Status::OK();
          }};
}

}  // namespace tarn::service
