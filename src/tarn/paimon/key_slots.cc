#include "tarn/paimon/key_slots.h"

#include <algorithm>
#include <numeric>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/merging.h"
#include "tarn/record/row_format.h"

namespace tarn::paimon {
namespace {

std::string SlotBytes(const Slot& slot) {
  std::string bytes;
  Put(bytes, slot.bucket);
  return bytes + slot.partition;
}

std::string PositionOf(const Snapshot& snapshot) {
  return fmt::format("{} {}", snapshot.id, snapshot.delta.name);
}

/// Gives `visit` the keys of one slot's files, and what the last version of each does.
Status ForEachKey(
    const DefinitionPtr& table, const Entries& files, const std::atomic<bool>& stop,
    const std::function<Status(std::vector<std::string>, const int8_t* kinds)>& visit) {
  const std::vector<Field> fields = table->FieldsAt(table->layout.primary_key);
  std::vector<int> columns(fields.size());
  std::iota(columns.begin(), columns.end(), 0);
  ARROW_ASSIGN_OR_RAISE(const RowSource source, MergeFiles(table, files, fields, {true}, stop));
  const auto visit_rows = [&](const RowsPtr& rows) {
    return visit(KeySlots::KeysOf(*table, *rows, columns),
                 rows->column_data().back()->GetValues<int8_t>(1));
  };
  return Drain(source, visit_rows, stop);
}

}  // namespace

KeySlots::KeySlots(const TableState& state, RocksDatabase& database)
    : state_(state), index_(database, state.definition->source.table_id) {}

std::vector<std::string> KeySlots::KeysOf(const Definition& table, const arrow::RecordBatch& rows,
                                          const std::vector<int>& columns) {
  std::vector<std::string> keys(rows.num_rows());
  for (size_t i = 0; i < columns.size(); ++i) {
    const DataType& type = table.fields[table.layout.primary_key[i]].type;
    const auto array = rows.column(columns[i]);
    for (int64_t row = 0; row < rows.num_rows(); ++row)
      PutCompacted(type, DatumAt(*array, row), keys[row]);
  }
  return keys;
}

Status KeySlots::CatchUp(const std::atomic<bool>& stop) {
  const std::string target = PositionOf(state_.contents.snapshot().value_or(Snapshot()));
  ARROW_RETURN_NOT_OK(index_.Load());
  const std::string position = index_.position();
  if (position == target) return Evict(stop);
  ARROW_ASSIGN_OR_RAISE(const bool caught_up, CatchUp(position, stop));
  if (caught_up) return Evict(stop);
  if (!state_.contents.slots().empty())
    LogInfo("building the key index of {}", state_.definition->folder.Name());
  ARROW_RETURN_NOT_OK(index_.Clear());
  for (const auto& [slot, files] : state_.contents.slots())
    ARROW_RETURN_NOT_OK(Enter(state_.contents.FilesOf(slot), stop));
  return index_.SetPosition(target);
}

Result<bool> KeySlots::CatchUp(const std::string& position, const std::atomic<bool>& stop) {
  const Folder& folder = state_.definition->folder;
  const int64_t head = state_.contents.snapshot().value_or(Snapshot()).id;
  const auto first = ParseNumber<int64_t>(position.substr(0, position.find(' ')));
  if (!first || *first >= head) return false;
  for (int64_t id = std::max<int64_t>(*first, 1); id <= head; ++id) {
    const auto snapshot = folder.ReadSnapshot(id);
    if (CodeOf(snapshot.status()) == Code::kNotFound) return false;
    ARROW_RETURN_NOT_OK(snapshot);
    if (id == *first && PositionOf(*snapshot) != position) return false;
    if (id != *first && snapshot->kind != kCompactKind) {
      ARROW_ASSIGN_OR_RAISE(const Entries entries, ReadEntries(folder, snapshot->delta));
      if (std::ranges::any_of(entries, &Entry::deletes)) return false;
      std::map<Slot, Entries> slots;
      for (const Entry& entry : entries) slots[entry.slot].push_back(entry);
      PrefetchFiles(*state_.definition, entries);
      for (const auto& [slot, files] : slots) ARROW_RETURN_NOT_OK(Enter(files, stop));
    }
    ARROW_RETURN_NOT_OK(index_.SetPosition(PositionOf(*snapshot)));
  }
  return true;
}

Status KeySlots::Enter(const Entries& files, const std::atomic<bool>& stop) {
  const std::string slot_bytes = SlotBytes(files[0].slot);
  const auto now_s = static_cast<uint64_t>(state_.definition->folder.deps.clock.NowMs() / 1000);
  return ForEachKey(state_.definition, files, stop, [&](const auto& keys, const int8_t* kinds) {
    const std::vector<std::string_view> views(keys.begin(), keys.end());
    return index_.Move(slot_bytes, views, [&](size_t key) { return Retracts(kinds[key]); }, now_s);
  });
}

Status KeySlots::Evict(const std::atomic<bool>& stop) {
  const Definition& table = *state_.definition;
  // The table's own option is the one that was checked to go with the rows before updates.
  if (!paimon_option::kIndexTtl.IsSet(table.layout.options)) return Status::OK();
  const int64_t ttl_ms = paimon_option::kIndexTtl.Number(table.layout.options);
  const Clock& clock = table.folder.deps.clock;
  if (clock.Since(evicted_ms_) < Millis(ttl_ms / 2)) return Status::OK();
  evicted_ms_ = clock.NowMs();
  const auto is_old = [&](KeyIndex::Entry entry) {
    return static_cast<int64_t>(entry.value) * 1000 < evicted_ms_ - ttl_ms;
  };
  ARROW_ASSIGN_OR_RAISE(const int64_t evicted, index_.RemoveIf(is_old, stop));
  if (evicted > 0) LogInfo("evicted {} keys from the index of {}", evicted, table.folder.Name());
  return Status::OK();
}

Status KeySlots::Find(std::span<const std::string> keys, Slots& key_slots) {
  constexpr size_t kKeysAtOnce = 8192;
  for (size_t start = 0; start < keys.size(); start += kKeysAtOnce) {
    const auto some = keys.subspan(start, std::min(kKeysAtOnce, keys.size() - start));
    const std::vector<std::string_view> views(some.begin(), some.end());
    ARROW_ASSIGN_OR_RAISE(const auto found, index_.Find(views));
    for (size_t i = 0; i < some.size(); ++i) {
      const auto& entry = found[i];
      if (const std::string* slot_bytes = entry ? index_.NameOf(entry->part) : nullptr)
        key_slots[some[i]] = {slot_bytes->substr(sizeof(int32_t)),
                              Load<int32_t>(slot_bytes->data())};
    }
  }
  return Status::OK();
}

Status KeySlots::Search(const std::string& partition,
                        const std::unordered_map<std::string, Values>& keys, Slots& key_slots,
                        const std::atomic<bool>& stop) const {
  std::vector<Values> sorted;
  sorted.reserve(keys.size());
  for (const auto& [key, values] : keys) sorted.push_back(values);
  std::ranges::sort(sorted, IsEarlier);
  const auto& slots = state_.contents.slots();
  for (auto at = slots.lower_bound({partition, 0});
       at != slots.end() && at->first.partition == partition; ++at) {
    const Slot& slot = at->first;
    const auto note = [&](const auto& held, const int8_t* kinds) {
      for (size_t i = 0; i < held.size(); ++i) {
        if (!Retracts(kinds[i]) && keys.contains(held[i])) key_slots[held[i]] = slot;
      }
      return Status::OK();
    };
    ARROW_ASSIGN_OR_RAISE(const auto sections,
                          SectionsOf(*state_.definition, state_.contents.FilesOf(slot)));
    for (const Section& section : sections) {
      const auto first = std::ranges::lower_bound(sorted, section.min, IsEarlier);
      if (first != sorted.end() && !IsEarlier(section.max, *first))
        ARROW_RETURN_NOT_OK(ForEachKey(state_.definition, section.files, stop, note));
    }
  }
  return Status::OK();
}

int64_t KeySlots::CountOf(const Slot& slot) const {
  const auto part = index_.parts().find(SlotBytes(slot));
  const int64_t indexed = part == index_.parts().end() ? 0 : part->second.keys;
  int64_t stored = 0;
  for (const Entry& entry : state_.contents.FilesOf(slot))
    stored += entry.file->rows - entry.file->retractions.value_or(0);
  return std::min(indexed, stored);
}

}  // namespace tarn::paimon
