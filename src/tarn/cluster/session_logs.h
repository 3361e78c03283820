#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "tarn/base/mutex.h"
#include "tarn/log/remote_checkpoint.h"
#include "tarn/meta/meta_store.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// What each session of a node has made durable: a checkpoint of its buckets, and the journal after
/// it. The objects are in the store, and etcd says which of them count. Calls block.
class SessionLogs {
 public:
  /// The most journal objects that a session uploads beyond the last that is recorded.
  static constexpr uint64_t kMostUnrecorded = 12;

  /// `meta` is fenced, and `self` is its session.
  SessionLogs(MetaStore& meta, int32_t self, ObjectStore& store, const std::string& log_root)
      : meta_(meta),
        self_(self),
        store_(store),
        root_(log_root + "/sessions"),
        probe_(log_root + "/probe") {}

  bool is_remote() const { return IsRemoteUri(root_); }

  // For the journal. Each may be retried, whatever its outcome was.
  /// `recorded` is a sequence that etcd is known to have, and is the same for each retry.
  Status Upload(const JournalGroup& group, uint64_t recorded);
  /// Makes the uploaded groups that follow `after` count, up to `through`. kFenced is final.
  Status Record(uint64_t after, uint64_t through);

  /// Replaces this session's checkpoint. One thread at a time.
  Status Publish(const RemoteCheckpoint& checkpoint);
  /// Deletes this session's objects that its checkpoint has made needless. One thread at a time.
  Status Trim();

  /// Brings `buckets`, which start out empty, to where another session left them. Either it has
  /// `ended`, or it has released them.
  Status Read(int32_t session, bool ended, std::map<BucketKey, BucketCheckpoint>& buckets);

  /// The sessions that have objects.
  Result<std::set<int32_t>> ListSessions();
  /// The newest session that etcd has given an id.
  Result<int32_t> NewestSession();
  /// Whether one of these sessions has a checkpoint or a journal in the store, and etcd has never
  /// known it. This session counts too, so it must not have written yet if it is among them.
  Result<bool> IsEtcdBehind(const std::set<int32_t>& sessions);
  /// For a node that starts, before it writes to the store. Fails with kCorrupt if the store has
  /// writes that etcd does not know.
  Status CheckEtcdIsCurrent();
  /// Deletes all of a session that has ended, and that holds nothing.
  Status Delete(int32_t session);
  /// Fails unless the store takes a write.
  Status Probe();

 private:
  struct Head {
    std::string checkpoint;  ///< Empty if there is none.
    uint64_t journal = 0;
  };

  std::string DirectoryOf(int32_t session) const { return fmt::format("{}/{}", root_, session); }
  std::string JournalUri(int32_t session, uint64_t sequence) const;
  Result<Head> HeadOf(int32_t session);
  Status ReadAt(int32_t session, const Head& head, std::map<BucketKey, BucketCheckpoint>& buckets);
  /// The names of a session's checkpoints and journal objects.
  Result<std::vector<std::string>> ListWrites(int32_t session);
  /// The last sequence that etcd had recorded when an object was made, as far as that tells.
  Result<uint64_t> RecordedBefore(int32_t session, uint64_t sequence);
  Status CheckNothingFollows(int32_t session, const Head& head,
                             const std::vector<std::string>& writes);

  MetaStore& meta_;
  const int32_t self_;
  ObjectStore& store_;
  const std::string root_, probe_;

  uint64_t checkpoints_made_ = 0;
  std::string uploaded_, uploaded_name_;  ///< The last checkpoint.
  bool is_recorded_ = true;
  std::string trimmed_checkpoint_;
  uint64_t trimmed_ = 0;

  TimedMutex probe_mutex_;  ///< Guards the one object in the store that probes write.
  Mutex mutex_;
  Head covered_ GUARDED_BY(mutex_);  ///< What the last published checkpoint covers.
};

}  // namespace tarn
