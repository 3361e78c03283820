#include "tarn/textio/column_map.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/textio/value_parser.h"

namespace tarn {

Result<ColumnMap> ColumnMap::Make(const std::vector<Field>& columns, size_t extra,
                                  const std::vector<std::string>& names, bool ignore_unknown) {
  std::vector<std::string> own = NamesOf(columns);
  own.resize(own.size() - extra);
  ColumnMap map;
  for (const std::string& name : names) {
    const auto column = MatchField(columns, name);
    if (!column.ok() && !Trim(name).empty()) {
      if (!ignore_unknown) {
        return Error(Code::kInvalid, "{}; the table has {}. --ignore-unknown leaves others out",
                     column.status().message(), Join(own));
      }
      map.unknown.push_back(Excerpt(name));
    }
    if (column.ok() && std::ranges::count(map.targets, *column) > 0)
      return Error(Code::kInvalid, "column {} is named twice", Excerpt(name));
    map.targets.push_back(column.ValueOr(kLeftOut));
  }
  for (int i = 0; i < std::ssize(own); ++i) {
    if (std::ranges::count(map.targets, i) > 0) continue;
    if (!columns[i].type.nullable)
      return Error(Code::kInvalid, "the required column '{}' is missing", own[i]);
    map.absent.push_back(own[i]);
  }
  if (map.absent.size() == own.size())
    return Error(Code::kInvalid, "it has none of the table's columns: {}", Join(own));
  return map;
}

std::vector<std::string> ColumnMap::Notes(bool with_absent) const {
  std::vector<std::string> notes;
  if (with_absent && !absent.empty())
    notes.push_back(fmt::format("the input lacks these columns, which are NULL: {}", Join(absent)));
  if (!unknown.empty())
    notes.push_back(fmt::format("these columns were left out: {}", Join(unknown)));
  return notes;
}

}  // namespace tarn
