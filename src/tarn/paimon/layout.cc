#include "tarn/paimon/layout.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/table_options.h"

namespace tarn::paimon {
namespace {

bool Has(const std::vector<int>& columns, int column) {
  return std::ranges::count(columns, column) > 0;
}

/// Paimon keeps a time of day to the millisecond.
void LimitTimes(DataType& type) {
  if (type.kind == TypeKind::kTime) type.precision = std::min(type.precision, 3);
  for (Field& child : type.children) LimitTimes(child.type);
}

Status CheckColumnName(const std::string& name) {
  constexpr std::string_view kTaken[] = {"_SEQUENCE_NUMBER", "_VALUE_KIND", "_LEVEL", "_ROW_ID",
                                         "rowkind"};
  if (!name.starts_with("_KEY_") && std::ranges::count(kTaken, name) == 0) return Status::OK();
  return Error(Code::kInvalidTable, "Paimon reserves the column name '{}'; choose another", name);
}

/// A partition's folder is named by its text, on which all readers must agree.
Status CheckPartitionType(const Field& column) {
  constexpr TypeKind kUnnamed[] = {TypeKind::kFloat, TypeKind::kDouble, TypeKind::kBytes,
                                   TypeKind::kBinary, TypeKind::kTimestampLtz};
  if (!column.type.IsNested() && std::ranges::count(kUnnamed, column.type.kind) == 0)
    return Status::OK();
  return Error(Code::kInvalidConfig,
               "a Paimon table cannot be partitioned by '{}', as its readers do not agree on a "
               "folder's name for {}; use another column, or a transform such as days(c)",
               column.name, SqlName(column.type.kind));
}

Result<int> DeriveColumn(const PartitionTerm& term, int source, Layout& layout) {
  if (term.transform >= Transform::kBucket) {
    return Error(Code::kInvalidConfig,
                 "{} is not for Paimon, which takes columns and times; for buckets, set "
                 "'paimon.bucket' and 'paimon.bucket-key'",
                 term.ToString());
  }
  const DataType& type = layout.columns[source].type;
  if (type.kind != TypeKind::kTimestamp && type.kind != TypeKind::kTimestampLtz &&
      (type.kind != TypeKind::kDate || term.transform == Transform::kHour)) {
    return Error(Code::kInvalidConfig, "{} does not take the type {}", term.ToString(),
                 SqlName(type.kind));
  }
  Field column{
      fmt::format("{}_{}", term.column, NameOf(term.transform)),
      {term.transform == Transform::kDay ? TypeKind::kDate : TypeKind::kInt, type.nullable}};
  if (std::ranges::count(layout.columns, column.name, &Field::name) > 0) {
    return Error(Code::kInvalidConfig, "{} needs the column name '{}', which is taken",
                 term.ToString(), column.name);
  }
  layout.columns.push_back(std::move(column));
  layout.derived.push_back({term.transform, source});
  const int position = static_cast<int>(layout.columns.size()) - 1;
  // A value that follows from the key never changes, so its rows need no index to be found.
  if (Has(layout.primary_key, source)) layout.primary_key.push_back(position);
  return position;
}

Result<std::vector<PartitionTerm>> PlanPartitions(const TableDescriptor& table, Layout& layout) {
  const Option& spec = table_option::kPaimonPartitionSpec;
  std::vector<PartitionTerm> terms;
  terms.reserve(table.partition_keys.size());
  for (const std::string& key : table.partition_keys) terms.push_back({Transform::kIdentity, key});
  if (spec.IsSet(table.properties))
    ARROW_RETURN_NOT_OK(ParsePartitionSpec(spec.Text(table.properties)).Value(&terms));
  for (const PartitionTerm& term : terms) {
    ARROW_ASSIGN_OR_RAISE(int column,
                          FindField(table.schema.columns, term.column, Code::kInvalidConfig));
    if (std::ranges::count(terms, term) > 1)
      return Error(Code::kInvalidConfig, "{} is given twice", term.ToString());
    ARROW_RETURN_NOT_OK(term.transform == Transform::kIdentity
                            ? CheckPartitionType(layout.columns[column])
                            : DeriveColumn(term, column, layout).Value(&column));
    layout.partition.push_back(column);
  }
  return terms;
}

Status CheckBucketKey(const Layout& layout) {
  for (const int column : layout.bucket_key) {
    const Field& field = layout.columns[column];
    const char* fault = field.type.IsNested()                               ? "is nested"
                        : std::ranges::count(layout.bucket_key, column) > 1 ? "is given twice"
                        : Has(layout.partition, column)                     ? "partitions the lake"
                        : layout.HasKeys() && !Has(layout.key, column)
                            ? "is outside the primary key"
                            : nullptr;
    if (fault != nullptr) {
      return Error(Code::kInvalidConfig, "Paimon forbids '{}' in 'paimon.bucket-key', as it {}",
                   field.name, fault);
    }
  }
  return Status::OK();
}

Status PlanBuckets(const TableDescriptor& table, bool same_partitions, Layout& layout) {
  using paimon_option::kBucket;
  using paimon_option::kBucketKey;
  const Properties& options = layout.options;
  const bool has_key = kBucketKey.IsSet(options);
  const bool as_stream = has_key || (same_partitions && !table.bucket_keys.empty());
  layout.buckets = kBucket.IsSet(options) || !as_stream ? static_cast<int>(kBucket.Number(options))
                                                        : table.bucket_count;
  if (layout.buckets == 0)
    return Error(Code::kInvalidConfig, "'paimon.bucket' is a number of buckets, or -1");
  if (layout.buckets < 0) {
    return has_key ? Error(Code::kInvalidConfig,
                           "Paimon forbids 'paimon.bucket-key' with 'paimon.bucket' = '-1'; leave "
                           "it out, or give a number of buckets")
                   : Status::OK();
  }
  const std::vector<std::string> names = has_key ? SplitList(kBucketKey.Text(options))
                                         : layout.HasKeys() && kBucket.IsSet(options)
                                             ? layout.NamesAt(layout.key)
                                             : table.bucket_keys;
  if (names.empty()) {
    return Error(Code::kInvalidConfig,
                 "a number of buckets in 'paimon.bucket' needs columns in 'paimon.bucket-key'");
  }
  ARROW_RETURN_NOT_OK(WithContext(
      FindFields(table.schema.columns, names, Code::kInvalidConfig).Value(&layout.bucket_key),
      "'paimon.bucket-key'"));
  return CheckBucketKey(layout);
}

Mode ModeOf(const Layout& layout) {
  if (!layout.HasKeys()) return layout.buckets > 0 ? Mode::kQueue : Mode::kScalable;
  const auto in_key = [&](int column) { return Has(layout.primary_key, column); };
  if (!std::ranges::all_of(layout.partition, in_key)) return Mode::kCrossPartition;
  return layout.buckets > 0 ? Mode::kFixedKeys : Mode::kDynamicKeys;
}

Status CheckOptionsTogether(const TableDescriptor& table, const Layout& layout) {
  using namespace paimon_option;
  const Properties& options = layout.options;
  const auto needs = [](const Option& option, std::string_view what) {
    return Error(Code::kInvalidConfig, "'paimon.{}' needs {}", option.key, what);
  };
  for (const Option* option : {&kBucketRows, &kInitialBuckets, &kMaxBuckets}) {
    if (option->IsSet(options) && (!layout.HasKeys() || layout.buckets > 0))
      return needs(*option, "a primary key, and 'paimon.bucket' = '-1'");
  }
  if (const int64_t most = kMaxBuckets.Number(options);
      most != -1 && most < kInitialBuckets.Number(options))
    return needs(kMaxBuckets, "to be -1, or no less than the initial buckets");
  if (kIndexTtl.IsSet(options) && layout.mode != Mode::kCrossPartition)
    return needs(kIndexTtl, "a primary key, and a lake partition column outside it");
  if (kIndexTtl.IsSet(options) && table_option::kChangelogImage.Text(table.properties) == "wal")
    return needs(kIndexTtl, "the rows before updates, which 'table.changelog.image' = 'wal' omits");
  if (!layout.HasKeys() && kChangelog.Text(options) != "none")
    return needs(kChangelog, "a primary key");
  if (kMinSnapshots.IsSet(options) && kMinSnapshots.Number(options) > kMaxSnapshots.Number(options))
    return needs(kMaxSnapshots, "to be no less than 'paimon.snapshot.num-retained.min'");
  return Status::OK();
}

/// Adds what the layout implies, and the stream's own options as Fluss records them.
void CompleteOptions(const TableDescriptor& table, Layout& layout) {
  using namespace paimon_option;
  Properties& options = layout.options;
  options[std::string(kBucket.key)] = std::to_string(layout.buckets);
  if (layout.buckets > 0)
    options[std::string(kBucketKey.key)] = Join(layout.NamesAt(layout.bucket_key), ",");
  // Streaming readers take a changelog to be whole. Without one, they work out the old rows.
  if (layout.HasKeys() && table_option::kChangelogImage.Text(table.properties) == "full")
    options.emplace(kChangelog.key, "input");
  // Paimon's own default of 10 would be invalid beside a lower maximum.
  if (kMaxSnapshots.IsSet(options)) {
    const int64_t fewest = table_option::kSnapshotCount.Number(table.properties);
    options.emplace(kMinSnapshots.key,
                    std::to_string(std::min(fewest, kMaxSnapshots.Number(options))));
  }
  options["file.format"] = "parquet";
  options["partition.legacy-name"] = "false";
  for (const Properties* given : {&table.properties, &table.custom_properties}) {
    for (const auto& [key, value] : *given) {
      if (key.starts_with(kPrefix)) continue;
      // Flink reads these from either table.
      const bool is_shared = key.starts_with("scan.watermark.") ||
                             (layout.watermark && key.starts_with(Watermark::kKeyPrefix));
      options[is_shared ? key : "fluss." + key] = value;
    }
  }
}

bool IsMirrored(const TableDescriptor& table, const Layout& layout) {
  // Fluss's connectors read any partition value as text.
  const auto is_text = [&](int column) {
    const TypeKind kind = layout.columns[column].type.kind;
    return kind == TypeKind::kString || kind == TypeKind::kChar;
  };
  return table_option::kLakeFormat.Text(table.properties) == "paimon" &&
         layout.NamesAt(layout.partition) == table.partition_keys &&
         std::ranges::all_of(layout.partition, is_text) &&
         layout.NamesAt(layout.bucket_key) == table.bucket_keys &&
         (table.bucket_keys.empty() || layout.buckets == table.bucket_count);
}

}  // namespace

std::vector<Field> Layout::MainColumns() const {
  std::vector<Field> kept = columns;
  kept.erase(kept.end() - 3 - std::ssize(fractions), kept.end() - 3);
  return kept;
}

std::vector<std::string> Layout::NamesAt(const std::vector<int>& positions) const {
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const int position : positions) names.push_back(columns[position].name);
  return names;
}

Result<Layout> PlanLayout(const TableDescriptor& table) {
  constexpr std::string_view kModeNames[] = {
      "primary key, fixed bucket", "primary key, dynamic bucket", "primary key, cross-partition",
      "append, scalable", "append, queue"};
  Layout layout{.columns = table.schema.columns,
                .own_columns = static_cast<int>(table.schema.columns.size()),
                .watermark = Watermark::Of(table)};
  ARROW_ASSIGN_OR_RAISE(layout.options, paimon_option::Of(table));
  ARROW_ASSIGN_OR_RAISE(layout.primary_key,
                        FindFields(layout.columns, table.schema.primary_key, Code::kInvalidTable));
  for (Field& column : layout.columns) {
    ARROW_RETURN_NOT_OK(CheckColumnName(column.name));
    LimitTimes(column.type);
  }
  std::vector<PartitionTerm> spec;
  ARROW_RETURN_NOT_OK(WithContext(PlanPartitions(table, layout).Value(&spec),
                                  Quote(table_option::kPaimonPartitionSpec.key, '\'')));
  ARROW_ASSIGN_OR_RAISE(layout.retention, PartitionRetention::Of(table, spec));
  layout.fractions = FractionsOf(table.schema.columns, {.time = 1'000'000});
  for (const Fraction& fraction : layout.fractions) layout.columns.push_back(fraction.field);
  layout.columns.push_back({std::string(kBucketColumn), {TypeKind::kInt}});
  layout.columns.push_back({std::string(kOffsetColumn), {TypeKind::kBigInt}});
  layout.columns.push_back({std::string(kTimestampColumn), {TypeKind::kTimestampLtz, true, 3}});
  for (const int column : layout.primary_key) {
    if (!Has(layout.partition, column)) layout.key.push_back(column);
  }
  if (!layout.primary_key.empty() && layout.key.empty()) {
    return Error(Code::kInvalidConfig,
                 "Paimon needs a column of the primary key that does not partition the lake");
  }
  ARROW_RETURN_NOT_OK(
      PlanBuckets(table, layout.NamesAt(layout.partition) == table.partition_keys, layout));
  layout.mode = ModeOf(layout);
  ARROW_RETURN_NOT_OK(CheckOptionsTogether(table, layout));
  CompleteOptions(table, layout);
  std::vector<std::string> terms(spec.size());
  std::ranges::transform(spec, terms.begin(), &PartitionTerm::ToString);
  if (layout.buckets > 0) {
    terms.push_back(
        fmt::format("bucket({}, {})", layout.buckets, Join(layout.NamesAt(layout.bucket_key))));
  }
  layout.described = {IsMirrored(table, layout), Join(terms),
                      std::string(kModeNames[static_cast<int>(layout.mode)])};
  return layout;
}

}  // namespace tarn::paimon
