#include "tarn/base/text.h"
#include "tarn/model/watermark.h"
#include "tarn/sql/statement.h"
#include "tarn/sql/table_options.h"

namespace tarn::sql {
namespace {

std::string NameList(std::vector<std::string> names) {
  for (std::string& name : names) name = Quote(name, '`');
  return fmt::format("({})", Join(names));
}

}  // namespace

std::string CreateTableText(const TablePath& path, const TableDescriptor& descriptor) {
  std::vector<std::string> elements;
  for (const Field& column : descriptor.schema.columns) {
    elements.push_back(fmt::format("{} {}", Quote(column.name, '`'), column.type.ToSql()));
    if (!column.comment.empty()) elements.back() += " COMMENT " + Quote(column.comment, '\'');
  }
  const auto watermark = Watermark::Of(descriptor);
  if (watermark) {
    elements.push_back(fmt::format("WATERMARK FOR {} AS {}", Quote(watermark->column, '`'),
                                   watermark->Expression()));
  }
  if (const auto& key = descriptor.schema.primary_key; !key.empty()) {
    elements.push_back(fmt::format("PRIMARY KEY {} NOT ENFORCED", NameList(key)));
  }
  std::string text = fmt::format("CREATE TABLE {}.{} (\n  {}\n)", Quote(path.database, '`'),
                                 Quote(path.table, '`'), Join(elements, ",\n  "));
  if (!descriptor.comment.empty()) text += "\nCOMMENT " + Quote(descriptor.comment, '\'');
  text += "\nDISTRIBUTED ";
  if (!descriptor.bucket_keys.empty())
    text += fmt::format("BY {} ", NameList(descriptor.bucket_keys));
  text += fmt::format("INTO {} BUCKETS", descriptor.bucket_count);
  if (!descriptor.partition_keys.empty())
    text += "\nPARTITIONED BY " + NameList(descriptor.partition_keys);

  std::vector<std::string> options;
  const Properties of_schema = OptionsOfSchema(descriptor.schema);
  for (const Properties* properties :
       {&of_schema, &descriptor.properties, &descriptor.custom_properties}) {
    for (const auto& [key, value] : *properties) {
      if (!watermark || !key.starts_with(Watermark::kKeyPrefix))
        options.push_back(fmt::format("{} = {}", Quote(key, '\''), Quote(value, '\'')));
    }
  }
  if (!options.empty()) text += fmt::format("\nWITH (\n  {}\n)", Join(options, ",\n  "));
  return text;
}

}  // namespace tarn::sql
