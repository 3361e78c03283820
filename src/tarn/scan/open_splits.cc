#include "tarn/scan/open_splits.h"

#include <algorithm>

namespace tarn {

void OpenSplits::Add(const LakeSplit& split, std::optional<SplitsAhead::Ticket> ticket) {
  const bool is_ahead = ticket.has_value();
  auto open = [this, is_ahead, name = split.name, open = split.open] {
    auto reader = open();
    if (reader.ok() && is_ahead) announce_(name, **reader);
    return reader;
  };
  open_.push_back({split.name, std::move(ticket), reads_, {is_ahead, std::move(open)}});
}

bool OpenSplits::OpenAhead(const LakeSplit& split) {
  if (std::ranges::count(open_, split.name, &Entry::name) > 0) return true;
  auto ticket = ahead_.Admit(split);
  if (!ticket) return false;
  Add(split, std::move(ticket));
  return true;
}

Result<SplitReader*> OpenSplits::Reader(const LakeSplit& split) {
  // A consumer may have left, and never come for what was opened for it.
  constexpr int64_t kKeptWhileRead = 8, kKeptAhead = 256;
  ++reads_;
  open_.remove_if([&](const Entry& entry) {
    if (entry.name == split.name ||
        reads_ - entry.last_read <= (entry.ticket ? kKeptAhead : kKeptWhileRead))
      return false;
    if (entry.ticket) ahead_.Reached(*entry.ticket);
    return true;
  });
  if (std::ranges::count(open_, split.name, &Entry::name) == 0) Add(split, std::nullopt);
  Entry& entry = *std::ranges::find(open_, split.name, &Entry::name);
  entry.last_read = reads_;
  if (const auto ticket = std::exchange(entry.ticket, std::nullopt)) ahead_.Reached(*ticket);
  ARROW_ASSIGN_OR_RAISE(const auto* reader, entry.reader.Await());
  return reader->get();
}

bool OpenSplits::AreFewBeingRead() const {
  return std::ranges::count_if(open_, [](const Entry& entry) { return !entry.ticket; }) <= 4;
}

void OpenSplits::Close(const std::string& name) {
  open_.remove_if([&](const Entry& entry) { return entry.name == name && !entry.ticket; });
}

}  // namespace tarn
