#include "tarn/loadgen/keys.h"

#include <random>

#include "tarn/record/bucketing.h"
#include "tarn/record/kv_batch.h"

namespace tarn::loadgen {
namespace {

/// Deals a plan's rows out to the buckets, by their shares of the keys. A bucket's draws depend on
/// the seed alone, not on the order of the server's answers.
class KeyDealer {
 public:
  KeyDealer(const KeySpace& keys, const KeyPlan& plan) : keys_(keys), plan_(plan) {
    const Int128 total = std::max<int64_t>(CountOf(keys), 1);
    Int128 before = 0;
    for (const std::vector<uint32_t>& bucket : keys) {
      const Int128 after = before + bucket.size();
      hands_.push_back(
          {static_cast<int64_t>(plan.rows * after / total - plan.rows * before / total),
           std::mt19937_64(plan.seed * keys.size() + hands_.size())});
      before = after;
    }
  }

  /// Chooses the bucket's next positions among its keys, and tells if there are any.
  bool Deal(int32_t bucket) {
    Hand& hand = hands_[bucket];
    hand.places.resize(std::min(plan_.batch_rows, hand.share - hand.dealt));
    for (size_t& place : hand.places) {
      place = (plan_.seed == 0 ? hand.dealt : hand.random()) % keys_[bucket].size();
      ++hand.dealt;
    }
    return !hand.places.empty();
  }

  const std::vector<size_t>& places(int32_t bucket) const { return hands_[bucket].places; }
  int64_t IdAt(int32_t bucket, size_t place) const { return keys_[bucket][place]; }

 private:
  struct Hand {
    int64_t share;
    std::mt19937_64 random;
    int64_t dealt = 0;
    std::vector<size_t> places;
  };

  const KeySpace& keys_;
  const KeyPlan plan_;
  std::vector<Hand> hands_;
};

class UpsertJob : public ParsedAnswers<pb::PutKvResponse> {
 public:
  static constexpr auto kApi = api::kPutKv;

  UpsertJob(const Target& target, const KeySpace& keys, const KeyPlan& plan, KeyEncoder encoder,
            int64_t writer)
      : table_(*target.table),
        format_(KvRowFormatOf(table_.descriptor())),
        encoder_(std::move(encoder)),
        balance_(plan.seed),
        writer_(writer),
        dealer_(keys, plan),
        turns_(keys.size()),
        request_(WriteRequestFor<pb::PutKvRequest>(target, plan.acks)) {
    for (size_t bucket = 0; bucket < keys.size(); ++bucket)
      turns_[bucket].touched.resize(keys[bucket].size());
  }

  Result<bool> Begin(int32_t bucket) {
    if (!dealer_.Deal(bucket)) return false;
    std::vector<Datum> row;
    std::string key, value, records;
    for (const size_t place : dealer_.places(bucket)) {
      MakeAccount(dealer_.IdAt(bucket, place), balance_, row);
      ARROW_RETURN_NOT_OK(encoder_.Encode(row, key));
      value.clear();
      ARROW_RETURN_NOT_OK(PutRow(format_, table_.columns(), row, value));
      PutKvRecord({key, value}, records);
    }
    Step& turn = turns_[bucket];
    turn.batch = MakeKvBatch(table_.info().schema_id,
                             static_cast<int32_t>(dealer_.places(bucket).size()), records);
    turn.sequence = NextSequence(turn.sequence);
    SetKvBatchWriter(turn.batch, writer_, turn.sequence);
    return true;
  }

  const pb::PutKvRequest& RequestFor(std::span<const int32_t> buckets) {
    request_.clear_buckets_req();
    for (const int32_t bucket : buckets) {
      pb::PbPutKvReqForBucket& part = *request_.add_buckets_req();
      part.set_bucket_id(bucket);
      part.set_records(turns_[bucket].batch);
    }
    return request_;
  }

  Status Finish(const Part& part, Measurement& out) {
    Step& turn = turns_[part.bucket_id()];
    out.bytes += std::ssize(turn.batch);
    for (const size_t place : dealer_.places(part.bucket_id())) {
      ++out.rows;
      out.checksum += dealer_.IdAt(part.bucket_id(), place);
      turn.touched[place] = true;
    }
    return Status::OK();
  }

  KeySpace Touched() const {
    KeySpace touched(turns_.size());
    for (int32_t bucket = 0; bucket < std::ssize(turns_); ++bucket) {
      for (size_t place = 0; place < turns_[bucket].touched.size(); ++place) {
        if (turns_[bucket].touched[place]) touched[bucket].push_back(dealer_.IdAt(bucket, place));
      }
    }
    return touched;
  }

 private:
  struct Step {
    std::string batch;
    int32_t sequence = -1;
    std::vector<bool> touched;
  };

  const client::OpenTable& table_;
  const RowFormat format_;
  const KeyEncoder encoder_;
  const int64_t balance_, writer_;
  KeyDealer dealer_;
  std::vector<Step> turns_;
  pb::PutKvRequest request_;
};

class LookupJob : public ParsedAnswers<pb::LookupResponse> {
 public:
  static constexpr auto kApi = api::kLookup;

  LookupJob(const Target& target, const KeySpace& keys, const KeyPlan& plan, KeyEncoder encoder)
      : table_(*target.table),
        format_(KvRowFormatOf(table_.descriptor())),
        encoder_(std::move(encoder)),
        dealer_(keys, plan),
        parts_(keys.size()) {
    request_.set_table_id(table_.info().id);
  }

  Result<bool> Begin(int32_t bucket) {
    if (!dealer_.Deal(bucket)) return false;
    parts_[bucket].Clear();
    parts_[bucket].set_bucket_id(bucket);
    std::vector<Datum> row(table_.columns().size());
    for (const size_t place : dealer_.places(bucket)) {
      row[0] = dealer_.IdAt(bucket, place);
      ARROW_RETURN_NOT_OK(encoder_.Encode(row, *parts_[bucket].add_keys()));
    }
    return true;
  }

  const pb::LookupRequest& RequestFor(std::span<const int32_t> buckets) {
    request_.clear_buckets_req();
    for (const int32_t bucket : buckets) *request_.add_buckets_req() = parts_[bucket];
    return request_;
  }

  Status Finish(const Part& part, Measurement& out) const {
    const std::vector<size_t>& places = dealer_.places(part.bucket_id());
    if (part.values_size() != std::ssize(places))
      return Error(Code::kCorrupt, "{} keys got {} answers", places.size(), part.values_size());
    RowParser parser(format_, INT64_MAX);
    std::vector<Datum> expected;
    for (int i = 0; i < part.values_size(); ++i) {
      const int64_t id = dealer_.IdAt(part.bucket_id(), places[i]);
      if (!part.values(i).has_values()) return Error(Code::kCorrupt, "key {} was not found", id);
      ARROW_ASSIGN_OR_RAISE(const KvValue value, KvValue::Parse(part.values(i).values()));
      ARROW_ASSIGN_OR_RAISE(const auto row, parser.Parse(table_.columns(), value.row));
      MakeAccount(id, row[1].IsNull() ? 0 : std::get<int64_t>(row[1]), expected);
      if (row != expected)
        return Error(Code::kCorrupt, "key {} has a row that was never written", id);
      ++out.rows;
      out.bytes += std::ssize(part.values(i).values());
      out.checksum += id;
    }
    return Status::OK();
  }

 private:
  const client::OpenTable& table_;
  const RowFormat format_;
  const KeyEncoder encoder_;
  KeyDealer dealer_;
  std::vector<pb::PbLookupReqForBucket> parts_;
  pb::LookupRequest request_;
};

}  // namespace

int64_t CountOf(const KeySpace& keys) {
  int64_t count = 0;
  for (const std::vector<uint32_t>& bucket : keys) count += std::ssize(bucket);
  return count;
}

Result<KeySpace> KeysOf(const Target& target, int64_t keys) {
  ARROW_RETURN_NOT_OK(target.CheckHasKeys(true));
  if (keys > kMaxKeys) return Error(Code::kInvalid, "a load has at most {} keys", kMaxKeys);
  ARROW_ASSIGN_OR_RAISE(const KeyHash hash, KeyHash::For(target.table->descriptor()));
  KeySpace space(target.buckets());
  std::vector<Datum> row(target.table->columns().size());
  for (int64_t id = 0; id < keys; ++id) {
    if (id % 1'000'000 == 0 && target.interrupted()) return Interrupted();
    row[0] = id;
    ARROW_ASSIGN_OR_RAISE(const BucketNumber bucket, hash.BucketOf(row));
    space[bucket].push_back(id);
  }
  return space;
}

Result<Measurement> Upsert(const Target& target, const KeySpace& keys, const KeyPlan& plan,
                           KeySpace& written) {
  ARROW_ASSIGN_OR_RAISE(KeyEncoder encoder, KeyEncoder::ForPrimaryKey(target.table->descriptor()));
  ARROW_ASSIGN_OR_RAISE(const int64_t writer, target.NewWriterId());
  UpsertJob job(target, keys, plan, std::move(encoder), writer);
  auto out = LoadDriver<UpsertJob>::Run(target, job, plan.pace);
  written = job.Touched();
  return out;
}

Result<Measurement> LookUp(const Target& target, const KeySpace& keys, const KeyPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(KeyEncoder encoder, KeyEncoder::ForPrimaryKey(target.table->descriptor()));
  LookupJob job(target, keys, plan, std::move(encoder));
  return LoadDriver<LookupJob>::Run(target, job, plan.pace);
}

}  // namespace tarn::loadgen
