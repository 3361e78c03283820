#pragma once

#include <map>
#include <set>

#include "tarn/cluster/key_checkpointer.h"
#include "tarn/cluster/object_journal.h"
#include "tarn/log/offloader.h"

namespace tarn {

/// Moves buckets to and from a node as the view asks, and publishes the node's checkpoint.
///
///     leaving:  freeze, drain, release ... another node claims ... evict
///     arriving: read the holder's checkpoint and journal, publish a checkpoint with it, claim,
///     serve
///
/// So at every moment a bucket's holder has all of it durable, whoever dies when.
class Mover {
 public:
  struct Dependencies {
    NodeSession& session;
    const CurrentView& view;
    const ClusterHost& host;
    LogStore& log;
    Offloader& offloader;
    ObjectJournal& journal;
    SessionLogs& logs;
    KeyCheckpointer& keys;
  };

  /// A checkpoint is published each `interval`, and sooner once the journal after the last is long.
  Mover(Dependencies dependencies, Millis interval);

  void Wake() { loop_.Wake(); }
  void Stop() { loop_.Stop(); }
  Status error() const { return loop_.error(); }

 private:
  /// What one step has found to do.
  struct Agenda {
    std::vector<HostedBucket> leaving;
    std::map<int32_t, std::vector<HostedBucket>> arriving;  ///< By holder.
    std::vector<HostedBucket> served;                       ///< Their keys are yet to be restored.
  };

  /// A bucket that is held here, though the view may not say so yet.
  struct Arrival {
    Slot source;  ///< As it was when the bucket was read.
    bool published = false;
  };

  Status Step();
  /// The placements that may need something of this node: those that have changed since `before`,
  /// and those with a move under way.
  std::set<int64_t> PlacementsToSurvey(const ClusterView& view, const ClusterView& before) const;
  /// Serves and evicts, which is quick, and notes the rest.
  Status Survey(const ClusterView& view, const Slot& slot, const HostedBucket& bucket,
                Agenda& agenda);
  Status Adopt(const ClusterView& view, int32_t holder, const std::vector<HostedBucket>& buckets);
  Status Publish();
  /// Whether the journal since the last checkpoint is past a `fraction` of its limit.
  bool IsJournalLong(uint64_t fraction) const;
  /// Releases and claims what is ready for it.
  Status Store(const ClusterView& view);

  const Dependencies deps_;
  const int32_t self_;
  const Millis interval_;

  CurrentView::Ptr surveyed_;  ///< The view of the last step, unless that failed.
  std::map<BucketKey, Arrival> arrivals_;
  /// The epoch at which a frozen bucket may be served. A release may arrive however late, so a
  /// bucket that was on its way out needs a new claim too.
  std::map<BucketKey, int32_t> claims_;
  int64_t published_ms_ = UptimeMs();
  Recurring loop_;
};

}  // namespace tarn
