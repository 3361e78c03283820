#include "tarn/tables/scans/key_filter.h"

#include <algorithm>
#include <set>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/tiering/bucket_rows.h"

namespace tarn {
namespace {

/// Whether values that a filter finds equal are always the same bytes in a key. They are not for
/// zeros of either sign, for padded text, or for times with more digits than their type shows.
bool HasOneEncoding(const DataType& type) {
  using enum TypeKind;
  if (type.kind == kTimestamp || type.kind == kTimestampLtz)
    return type.precision == 3 || type.precision == 6;
  return type.kind != kFloat && type.kind != kDouble && type.kind != kChar &&
         type.kind != kBinary && type.kind != kTime;
}

}  // namespace

std::optional<WantedKeys> KeysWantedBy(const Filter& filter, const KeyTable& table) {
  constexpr size_t kMostKeys = 10'000;
  std::vector<std::string> names;
  std::vector<const Condition*> given;
  size_t count = 1;
  for (const int column : table.key().columns()) {
    const auto found = std::ranges::find_if(filter, [&](const Condition& condition) {
      return condition.column == column && condition.test == Condition::kIn;
    });
    if (found == filter.end() || !HasOneEncoding(table.columns()[column].type) ||
        count * found->values.size() > kMostKeys)
      break;
    count *= found->values.size();
    names.push_back(table.columns()[column].name);
    given.push_back(&*found);
  }
  const bool are_prefixes = given.size() < table.key().columns().size();
  // Only in this encoding do the first columns give the first bytes.
  if (given.empty() || (are_prefixes && table.key().encoding() != KeyEncoding::kCompacted))
    return std::nullopt;
  const auto encoder = KeyEncoder::For(table.key().encoding(), table.columns(), names);
  if (!encoder.ok()) return std::nullopt;
  std::set<std::string> keys;
  Row row(table.columns().size());
  for (size_t combination = 0; combination < count; ++combination) {
    size_t rest = combination;
    for (const Condition* condition : given) {
      row[condition->column] = condition->values[rest % condition->values.size()];
      rest /= condition->values.size();
    }
    std::string key;
    if (!encoder->Encode(row, key).ok()) return std::nullopt;
    keys.insert(std::move(key));
  }
  return WantedKeys{{keys.begin(), keys.end()}, are_prefixes};
}

Result<RowSource> LookUpKeys(const std::shared_ptr<const TieredStream>& stream, BucketId bucket,
                             const WantedKeys& wanted, int64_t now_ms) {
  constexpr size_t kMostBytes = 16 << 20;
  auto found = stream->buckets.at(bucket).keys->Find(wanted.keys, wanted.are_prefixes, kMostBytes);
  if (CodeOf(found.status()) == Code::kTooLarge) return ReadKeys(stream, bucket, now_ms);
  ARROW_RETURN_NOT_OK(found);
  if (found->empty()) return SourceOf({});
  KeyCursor::Page page;
  for (std::string& value : *found) page.emplace_back(std::string(), std::move(value));
  const int64_t count = std::ssize(page);
  auto pages = [page = std::move(page)]() mutable { return std::exchange(page, {}); };
  return ReadKeys(stream, bucket, KeyCursor::Over(std::move(pages), Offset(), count), now_ms);
}

}  // namespace tarn
