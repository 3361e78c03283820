#include "tarn/cluster/session_logs.h"

#include <algorithm>
#include <utility>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/log/file_format.h"
#include "tarn/log/group_frame.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/request_scope.h"

namespace tarn {
namespace {

// docs/formats/cluster.md describes the names. Each ends in a sequence of the journal.
constexpr std::string_view kCheckpointStem = "image-";
constexpr std::string_view kJournalStem = "journal-";
constexpr size_t kJournalTrailerSize = 8 + 4;

constexpr std::string_view kIfRestored =
    "If etcd was restored from a backup, restore the object store to the same moment";

}  // namespace

std::string SessionLogs::JournalUri(int32_t session, uint64_t sequence) const {
  return fmt::format("{}/{}{:020}", DirectoryOf(session), kJournalStem, sequence);
}

Status SessionLogs::Upload(const JournalGroup& group, uint64_t recorded) {
  std::string bytes = kJournalFormat.Header();
  const GroupFrame frame(group, bytes.size());
  bytes.reserve(bytes.size() + frame.size() + kJournalTrailerSize);
  frame.AppendTo(bytes);
  const size_t trailer = bytes.size();
  Put(bytes, recorded);
  AppendCrc(bytes, trailer);
  return store_.Put(JournalUri(self_, group.sequence), bytes);
}

Status SessionLogs::Record(uint64_t after, uint64_t through) {
  const std::string key = etcd_key::Journal(self_);
  while (after < through) {
    ARROW_ASSIGN_OR_RAISE(const bool won,
                          meta_.Commit({.changes = {{key, std::to_string(through)}},
                                        .expect_values = {{key, std::to_string(after)}}}));
    if (won) break;
    // An attempt whose answer was lost may have recorded some of them, or all.
    ARROW_ASSIGN_OR_RAISE(const Head head, HeadOf(self_));
    if (head.journal <= after || head.journal > through) {
      return Error(Code::kFenced, "etcd has this node's journal at object {}, not {}", head.journal,
                   after);
    }
    after = head.journal;
  }
  return Status::OK();
}

Status SessionLogs::Publish(const RemoteCheckpoint& checkpoint) {
  if (std::string bytes = checkpoint.Encode(); bytes != uploaded_) {
    // While etcd is down, no more are uploaded than the one that it has not taken.
    if (!is_recorded_) ARROW_RETURN_NOT_OK(HeadOf(self_));
    std::string next = fmt::format("{}{:020}-{:020}", kCheckpointStem, ++checkpoints_made_,
                                   checkpoint.journal_sequence);
    ARROW_RETURN_NOT_OK(store_.Put(fmt::format("{}/{}", DirectoryOf(self_), next), bytes));
    uploaded_ = std::move(bytes);
    uploaded_name_ = std::move(next);
    is_recorded_ = false;
  }
  if (is_recorded_) return Status::OK();
  const std::string& name = uploaded_name_;
  // With the expectation, an earlier attempt that arrives late cannot reset the key to an older
  // checkpoint.
  const std::string key = etcd_key::Checkpoint(self_);
  for (bool won = false; !won;) {
    ARROW_ASSIGN_OR_RAISE(const auto before, meta_.Get(key));
    ARROW_ASSIGN_OR_RAISE(won,
                          meta_.Commit({{{key, before ? before->revision : 0}}, {{key, name}}}));
  }
  is_recorded_ = true;
  const MutexLock lock(mutex_);
  covered_ = {name, checkpoint.journal_sequence};
  return Status::OK();
}

Status SessionLogs::Trim() {
  MutexLock lock(mutex_);
  const Head covered = covered_;
  lock.unlock();
  if (covered.checkpoint == trimmed_checkpoint_) return Status::OK();
  std::vector<std::string> needless;
  for (uint64_t sequence = trimmed_ + 1; sequence <= covered.journal; ++sequence)
    needless.push_back(JournalUri(self_, sequence));
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(DirectoryOf(self_), kCheckpointStem));
  for (const std::string& name : names) {
    if (name < covered.checkpoint)
      needless.push_back(fmt::format("{}/{}", DirectoryOf(self_), name));
  }
  ARROW_RETURN_NOT_OK(store_.DeleteMany(needless));
  trimmed_ = covered.journal;
  trimmed_checkpoint_ = covered.checkpoint;
  return Status::OK();
}

Result<SessionLogs::Head> SessionLogs::HeadOf(int32_t session) {
  ARROW_ASSIGN_OR_RAISE(const auto entries, meta_.List(etcd_key::Session(session)));
  Head head;
  std::optional<uint64_t> journal;
  for (const MetaStore::Entry& entry : entries) {
    if (entry.key == etcd_key::Checkpoint(session)) head.checkpoint = entry.value;
    if (entry.key == etcd_key::Journal(session)) journal = ParseNumber<uint64_t>(entry.value);
  }
  if (!journal) return Error(Code::kCorrupt, "etcd lacks the key '{}'", etcd_key::Journal(session));
  head.journal = *journal;
  return head;
}

Status SessionLogs::Read(int32_t session, bool ended,
                         std::map<BucketKey, BucketCheckpoint>& buckets) {
  ARROW_ASSIGN_OR_RAISE(Head head, HeadOf(session));
  if (ended) {
    ARROW_ASSIGN_OR_RAISE(const auto writes, ListWrites(session));
    ARROW_RETURN_NOT_OK(CheckNothingFollows(session, head, writes));
  }
  while (true) {
    auto read = buckets;
    Status status = ReadAt(session, head, read);
    if (status.ok()) buckets = std::move(read);
    if (CodeOf(status) != Code::kNotFound) return status;
    // A node that is alive goes on replacing its checkpoint, and trimming.
    const std::string missed = head.checkpoint;
    ARROW_ASSIGN_OR_RAISE(head, HeadOf(session));
    if (head.checkpoint == missed)
      return Error(Code::kCorrupt, "an object is missing: {}. {}", status.message(), kIfRestored);
  }
}

Status SessionLogs::ReadAt(int32_t session, const Head& head,
                           std::map<BucketKey, BucketCheckpoint>& buckets) {
  uint64_t next = 1;
  if (!head.checkpoint.empty()) {
    const std::string uri = fmt::format("{}/{}", DirectoryOf(session), head.checkpoint);
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, store_.Get(uri));
    ARROW_ASSIGN_OR_RAISE(RemoteCheckpoint checkpoint, RemoteCheckpoint::Decode(bytes, uri));
    next = checkpoint.journal_sequence + 1;
    for (auto& [key, bucket] : checkpoint.buckets) {
      if (buckets.contains(key)) buckets[key] = std::move(bucket);
    }
  }
  while (next <= head.journal) {
    std::vector<JournalGroup> groups(std::min<uint64_t>(head.journal + 1 - next, 256));
    const auto read = [&](size_t i) -> Status {
      const std::string uri = JournalUri(session, next + i);
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, store_.Get(uri));
      Status header = kJournalFormat.CheckHeader(bytes, uri);
      if (CodeOf(header) == Code::kUnsupportedVersion) return header;
      auto frame = GroupFrame::Find(bytes, FileFormat::kHeaderSize);
      if (!frame || frame->group.sequence != next + i)
        return Error(Code::kCorrupt, "{} is damaged beyond telling what it held", uri);
      if (!header.ok() || !frame->is_whole) LogWarning("{} is damaged", uri);
      groups[i] = std::move(frame->group);
      std::erase_if(groups[i].entries,
                    [&](const auto& entry) { return !buckets.contains(entry.bucket); });
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(ForEachAtOnce(root_, groups.size(), read, 2 * kRequestsAtOnce));
    for (const JournalGroup& group : groups) {
      for (const auto& [key, batch] : group.entries)
        ARROW_RETURN_NOT_OK(buckets.at(key).Extend(key, batch));
    }
    next += groups.size();
  }
  return Status::OK();
}

Result<std::vector<std::string>> SessionLogs::ListWrites(int32_t session) {
  ARROW_ASSIGN_OR_RAISE(auto names, store_.List(DirectoryOf(session), ""));
  std::erase_if(names, [](const std::string& name) {
    return !name.starts_with(kJournalStem) && !name.starts_with(kCheckpointStem);
  });
  return names;
}

Result<uint64_t> SessionLogs::RecordedBefore(int32_t session, uint64_t sequence) {
  const auto bytes = store_.Get(JournalUri(session, sequence));
  // A node that is alive goes on trimming.
  if (CodeOf(bytes.status()) == Code::kNotFound) return 0;
  ARROW_RETURN_NOT_OK(bytes);
  const auto frame = GroupFrame::Find(*bytes, FileFormat::kHeaderSize);
  // Format 1 has no trailer, and uploaded a group only once the one before was recorded.
  if (!frame || frame->end + kJournalTrailerSize != bytes->size()) return sequence - 1;
  const std::string_view trailer = std::string_view(*bytes).substr(frame->end);
  return EndsWithCrc(trailer) ? ByteReader(trailer).Get<uint64_t>() : sequence - 1;
}

// Objects that were still in flight when their node ended are no sign of an older etcd. One that
// was made after a record which etcd lacks is.
Status SessionLogs::CheckNothingFollows(int32_t session, const Head& head,
                                        const std::vector<std::string>& writes) {
  bool is_ahead = false;
  std::vector<uint64_t> unrecorded;
  for (const std::string& name : writes) {
    const uint64_t sequence = ParseNumber<uint64_t>(name.substr(name.rfind('-') + 1)).value_or(0);
    if (sequence > head.journal + (name.starts_with(kJournalStem) ? kMostUnrecorded : 0)) {
      is_ahead = true;
    } else if (sequence > head.journal + 1) {
      unrecorded.push_back(sequence);
    }
  }
  const auto read = [&](size_t i) { return RecordedBefore(session, unrecorded[i]); };
  ARROW_ASSIGN_OR_RAISE(const auto recorded, MapAtOnce<uint64_t>(root_, unrecorded.size(), read));
  if (!is_ahead && std::ranges::all_of(recorded, [&](uint64_t one) { return one <= head.journal; }))
    return Status::OK();
  return Error(Code::kCorrupt, "{} holds acknowledged writes that etcd does not know. {}",
               DirectoryOf(session), kIfRestored);
}

Result<std::set<int32_t>> SessionLogs::ListSessions() {
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(root_, ""));
  std::set<int32_t> sessions;
  for (const std::string& name : names) {
    if (const auto id = ParseNumber<int32_t>(name)) sessions.insert(*id);
  }
  return sessions;
}

Result<int32_t> SessionLogs::NewestSession() {
  ARROW_ASSIGN_OR_RAISE(const auto counter,
                        meta_.Get(MetaStore::CounterKey(etcd_key::kNodeCounter)));
  return counter ? ParseNumber<int32_t>(counter->value).value_or(0) : 0;
}

Result<bool> SessionLogs::IsEtcdBehind(const std::set<int32_t>& sessions) {
  ARROW_ASSIGN_OR_RAISE(const int32_t newest, NewestSession());
  ARROW_ASSIGN_OR_RAISE(const auto stale, meta_.Get(etcd_key::kStale));
  for (const int32_t session : sessions) {
    bool is_known = session <= newest && session != self_;
    // Each start that was refused has raised the counter, and has left no key of its session.
    if (is_known && stale) {
      ARROW_ASSIGN_OR_RAISE(const auto journal, meta_.Get(etcd_key::Journal(session)));
      is_known = journal.has_value();
    }
    if (is_known) continue;
    ARROW_ASSIGN_OR_RAISE(const auto writes, ListWrites(session));
    if (!writes.empty()) return true;
  }
  return false;
}

Status SessionLogs::CheckEtcdIsCurrent() {
  ARROW_ASSIGN_OR_RAISE(const std::set<int32_t> sessions, ListSessions());
  ARROW_ASSIGN_OR_RAISE(const bool is_behind, IsEtcdBehind(sessions));
  const std::vector<int32_t> ids(sessions.begin(), sessions.end());
  std::atomic<bool> has_later_writes = false;
  ARROW_RETURN_NOT_OK(ForEachAtOnce(root_, ids.size(), [&](size_t i) -> Status {
    // The objects are listed before etcd is read, so a node that is writing is never ahead.
    ARROW_ASSIGN_OR_RAISE(const auto writes, ListWrites(ids[i]));
    const auto head = HeadOf(ids[i]);
    if (CodeOf(head.status()) == Code::kCorrupt) return Status::OK();  // It has been collected.
    ARROW_RETURN_NOT_OK(head);
    Status checked = CheckNothingFollows(ids[i], *head, writes);
    if (CodeOf(checked) != Code::kCorrupt) return checked;
    has_later_writes = true;
    return Status::OK();
  }));
  if (!is_behind && !has_later_writes) {
    ARROW_ASSIGN_OR_RAISE(const auto stale, meta_.Get(etcd_key::kStale));
    return stale ? meta_.Apply({etcd_key::kStale}) : Status::OK();
  }
  ARROW_RETURN_NOT_OK(
      meta_.Commit({.changes = {{etcd_key::kStale, ""}, {etcd_key::Journal(self_)}}}));
  return Error(Code::kCorrupt, "{} holds writes that etcd does not know", root_);
}

Status SessionLogs::Delete(int32_t session) {
  // To an etcd from a backup, a session may seem to hold nothing that has the only copy of rows.
  const auto head = HeadOf(session);
  if (CodeOf(head.status()) != Code::kCorrupt) ARROW_RETURN_NOT_OK(head);
  if (head.ok()) {
    ARROW_ASSIGN_OR_RAISE(const auto writes, ListWrites(session));
    ARROW_RETURN_NOT_OK(CheckNothingFollows(session, *head, writes));
  }
  ARROW_RETURN_NOT_OK(store_.DeleteAll(DirectoryOf(session)));
  return meta_.Commit({.changes = {{etcd_key::Journal(session)}, {etcd_key::Checkpoint(session)}}})
      .status();
}

Status SessionLogs::Probe() {
  // A store that hangs must not take all of the callers' threads.
  const std::unique_lock lock(probe_mutex_, Millis(500));
  if (!lock) return Error(Code::kStorage, "the object store does not answer");
  const RequestScope scope(Purpose::kJournal);  // It stands for one of the journal's uploads.
  return store_.Put(probe_, "");
}

}  // namespace tarn
