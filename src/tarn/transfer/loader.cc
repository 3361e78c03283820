#include "tarn/transfer/loader.h"

#include <arrow/record_batch.h>

#include "tarn/base/memory_cap.h"
#include "tarn/model/table_options.h"

namespace tarn::transfer {
namespace {

constexpr std::chrono::seconds kLongestSilence(2), kLongestTrial(10);

int64_t SizeOf(std::string_view text) { return std::ssize(text); }
int64_t SizeOf(const arrow::RecordBatch& batch) { return batch.num_rows(); }

/// Of its strings and bytes, at all depths.
int64_t TextBytesOf(const std::vector<Datum>& values) {
  int64_t bytes = 0;
  for (const Datum& value : values) {
    if (const auto* text = std::get_if<std::string>(&value)) bytes += std::ssize(*text);
    if (const auto* parts = std::get_if<std::vector<Datum>>(&value)) bytes += TextBytesOf(*parts);
  }
  return bytes;
}

bool EndsInput(std::string_view text) { return text.empty(); }
bool EndsInput(const arrow::RecordBatch&) { return false; }

}  // namespace

Loader::Loader(InputOptions options, Origin origin)
    : options_(std::move(options)),
      origin_(std::move(origin)),
      sender_(options_.skip),
      held_(origin_.spool_directory),
      unread_(origin_.spool_directory),
      unread_on_trial_(origin_.spool_directory) {}

Result<std::unique_ptr<Loader>> Loader::Open(std::shared_ptr<stream::Table> table,
                                             const InputOptions& options, Origin origin) {
  std::unique_ptr<Loader> loader(new Loader(options, std::move(origin)));
  Loader& self = *loader;
  ARROW_RETURN_NOT_OK(self.UseTable(std::move(table)));
  ARROW_RETURN_NOT_OK(CheckTakesInput(self.table_->info().path, self.table(), options));
  InputOptions counting = options;
  if (options.dead_letter) {
    counting.dead_letter = [&self](std::string_view header, std::string_view text,
                                   const Status& why) {
      ++self.dead_letters_;
      return self.options_.dead_letter(header, text, why);
    };
  }
  const auto check = [&self, cap = MemoryCap(256 << 20, 32)](const Row& row) {
    if (TextBytesOf(row) > cap.bytes())
      return Error(Code::kInvalid, "the row takes over {}", cap.ToString());
    ARROW_RETURN_NOT_OK(self.lake_limits_->Check(row));
    return self.partitions_->CheckWritable(row);
  };
  self.reader_ = std::make_unique<ChangeReader>(
      self.table(), counting,
      ChangeReader::Target{std::bind_front(&Loader::AddWrite, &self), check,
                           std::bind_front(&Loader::FindStored, &self),
                           std::bind_front(&Loader::Reload, &self)});
  return loader;
}

Status Loader::UseTable(std::shared_ptr<stream::Table> table) {
  table_ = std::move(table);
  partitions_ = std::make_unique<PartitionChecks>(table_);
  lake_limits_ = std::make_unique<LakeLimits>(table_->descriptor());
  return sender_.Open(table_);
}

template <typename Piece>
Status Loader::Try(const Piece& piece) {
  Status read = trial_->Feed(piece);
  const int contradicted = trial_->spelling().contradicted();
  if (contradicted == 0) return read;
  return (contradicted & tried_) != 0 ? ContradictedLate(read) : Contradicted(read);
}

template <typename Piece>
Status Loader::Take(const Piece& piece) {
  ARROW_RETURN_NOT_OK(Resume());
  if (trial_) {
    Status tried = Try(piece);
    if (!trial_) return tried;
    last_held_ = Clock::now();
    ARROW_RETURN_NOT_OK(Fatal(held_.Add(piece)));
    // The load will end where the trial did, so there is no more to learn.
    if (!tried.ok() || EndsInput(piece)) return EndTrial();
    return origin_.is_open_ended ? EndTrialIfLate() : Status::OK();
  }
  may_reload_ = true;
  fed_ += SizeOf(piece);
  const Status read = reader_->Feed(piece);
  ARROW_RETURN_NOT_OK(failure_);
  const Spelling& spelling = reader_->spelling();
  if ((spelling.contradicted() & tried_) != 0) return ContradictedLate(read);
  if (spelling.contradicted() != 0) return Contradicted(read);
  if ((spelling.guessed() & ~tried_) == 0) return Send() & read;
  trial_ = reader_->Fork();
  trial_began_ = last_held_ = Clock::now();
  error_before_trial_ = read;
  if (!origin_.read_again && !EndsInput(piece)) return Status::OK();
  const Status tried = EndsInput(piece) ? Try(piece) : TryRestOfFile();
  return trial_ ? EndTrial() : tried;
}

Status Loader::Feed(std::string_view text) { return Take(text); }

Status Loader::Feed(const arrow::RecordBatch& batch) { return Take(batch); }

Status Loader::TryRestOfFile() {
  int64_t to_pass = fed_;
  const auto pass = [&](int64_t size) {
    const int64_t passed = std::min(size, to_pass);
    to_pass -= passed;
    return passed;
  };
  const auto try_text = [&](std::string_view text) {
    const std::string_view rest = text.substr(pass(std::ssize(text)));
    return rest.empty() && !text.empty() ? Status::OK() : Try(rest);
  };
  const auto try_batch = [&](const arrow::RecordBatch& batch) {
    return Try(*batch.Slice(pass(batch.num_rows())));
  };
  return origin_.read_again({try_text, try_batch});
}

Status Loader::EndTrialIfLate() {
  const auto now = Clock::now();
  const bool is_late = now - trial_began_ > kLongestTrial;
  if (!trial_->spelling().has_unproven_date_order())
    return is_late || now - last_held_ > kLongestSilence ? EndTrial() : Status::OK();
  if (!is_late) return Status::OK();
  return Contradicted(
      Error(Code::kStale,
            "a date such as 1.5.2026 may have its day or its month first, and in {} "
            "seconds the input has neither shown which nor ended; name the order "
            "with --date-order dmy or mdy",
            kLongestTrial.count()),
      "has such a date");
}

Status Loader::EndTrial() {
  tried_ |= trial_->spelling().guessed();
  trial_.reset();
  ARROW_RETURN_NOT_OK(Send() & error_before_trial_);
  const auto take = [this](const auto& piece) { return Feed(piece); };
  return held_.Replay({take, take});
}

Status Loader::Contradicted(const Status& cause, std::string_view doubt) {
  was_stopped_in_time_ = true;
  trial_.reset();
  return Error(Code::kStale, "{}. No row that {} has been written", cause.message(), doubt);
}

Status Loader::ContradictedLate(const Status& cause) {
  trial_.reset();
  return Error(Code::kStale,
               "{}. Rows that were read the other way have been written, so check those",
               cause.message());
}

Status Loader::Suspend() {
  unread_.Append(reader_->TakeUnread());
  if (trial_) unread_on_trial_.Append(trial_->TakeUnread());
  ARROW_RETURN_NOT_OK(unread_.Spill() & unread_on_trial_.Spill());
  return sender_.Flush();
}

Status Loader::Resume() {
  const auto put_back = [](SpoolBuffer& from, ChangeReader* to) {
    if (from.size() == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::string unread, from.Take());
    to->PutBack(unread);
    return Status::OK();
  };
  const Status resumed =
      put_back(unread_, reader_.get()) & put_back(unread_on_trial_, trial_.get());
  failure_ &= resumed;
  return resumed;
}

int64_t Loader::unread_bytes() const {
  return trial_ ? trial_->unread_bytes() + unread_on_trial_.size()
                : reader_->unread_bytes() + unread_.size();
}

Status Loader::Idle() {
  ARROW_RETURN_NOT_OK(Resume());
  if (trial_) ARROW_RETURN_NOT_OK(EndTrialIfLate());
  return sender_.Flush();
}

Status Loader::Finish(const Status& fed) {
  Status rest = Resume();
  if (trial_ && failure_.ok()) rest = EndTrial();
  return sender_.Flush() & rest & fed;
}

Status Loader::Send() {
  ARROW_RETURN_NOT_OK(sender_.Send({reader_->settled_rows(), options_.skip + dead_letters_}));
  partitions_->Forget();
  constexpr size_t kMostUnflushedKeys = 1 << 16;
  if (!unflushed_keys_ || unflushed_keys_->size() < kMostUnflushedKeys) return Status::OK();
  unflushed_keys_->clear();
  return sender_.Flush();
}

Status Loader::Fatal(const Status& status) {
  failure_ &= status;
  return Recode(status, Code::kCancelled, "the load has ended");
}

Status Loader::AddWrite(const Row& row, bool deletes, const std::vector<bool>& columns) {
  if (deletes) {
    ++deletes_;
    const Result<bool> is_needed = partitions_->MayHaveRows(row);
    ARROW_RETURN_NOT_OK(Fatal(is_needed.status()));
    if (!*is_needed) {
      ++deletes_without_partition_;
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(Fatal(partitions_->Restore(row)));
  }
  if (unflushed_keys_) {
    ARROW_ASSIGN_OR_RAISE(std::string id, sender_.finder().IdOf(row));
    unflushed_keys_->insert(std::move(id));
  }
  ChunkSender::Write write{deletes, columns};
  if (options_.dead_letter && table_->HasPrimaryKey()) {
    write.dead_letter = [this, source = reader_->Source()](const Status& why) {
      const RowText text = source();
      return options_.dead_letter(text.header, text.text, WithContext(why, text.location));
    };
  }
  return Fatal(sender_.Add(row, std::move(write)));
}

Result<std::optional<Row>> Loader::FindStored(const Row& key) {
  ARROW_ASSIGN_OR_RAISE(const std::string id, sender_.finder().IdOf(key));
  if (!unflushed_keys_ || unflushed_keys_->contains(id)) {
    ARROW_RETURN_NOT_OK(Fatal(Send()));
    ARROW_RETURN_NOT_OK(Fatal(sender_.Flush()));
    unflushed_keys_.emplace();
  }
  ARROW_RETURN_NOT_OK(Fatal(partitions_->Restore(key)));
  auto found = sender_.finder().Find(key);
  ARROW_RETURN_NOT_OK(
      Fatal(WithContext(found.status(), "an event lacks a value, so its row is looked up")));
  return found;
}

Result<std::optional<TableDescriptor>> Loader::Reload() {
  if (!std::exchange(may_reload_, false)) return std::nullopt;
  const auto reload = [&]() -> Result<std::optional<TableDescriptor>> {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<stream::Table> wider, table_->ReopenIfWider());
    if (!wider) return std::nullopt;
    ARROW_RETURN_NOT_OK(Send());
    ARROW_RETURN_NOT_OK(sender_.Flush());
    ARROW_RETURN_NOT_OK(UseTable(std::move(wider)));
    return table();
  };
  auto reloaded = reload();
  ARROW_RETURN_NOT_OK(Fatal(reloaded.status()));
  return reloaded;
}

std::vector<std::string> Loader::Notes() const {
  std::vector<std::string> notes = reader_->Notes();
  const Option& behavior = table_option::kDeleteBehavior;
  if (deletes_ > 0 && behavior.Text(table().properties) == "ignore") {
    notes.push_back(fmt::format("the deletes had no effect, as '{}' is 'ignore'", behavior.key));
  } else if (const int64_t futile = deletes_without_partition_ + sender_.futile_deletes();
             futile > 0) {
    notes.push_back(
        fmt::format("deletes that found no row with their key: {} of {}", futile, deletes_));
  }
  return notes;
}

}  // namespace tarn::transfer
