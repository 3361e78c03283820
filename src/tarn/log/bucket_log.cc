#include "tarn/log/bucket_log.h"
#include "tarn/log/gaps.h"
#include "tarn/log/lost_batches.h"

#include <algorithm>

namespace tarn {
namespace {

ByteParts AsParts(std::string batches) {
  return batches.empty() ? ByteParts() : ByteParts{std::move(batches)};
}

}  // namespace

BucketLog::BucketLog(Context& context, const BucketKey& key, StoredBucket stored)
    : context_(context),
      key_(key),
      durable_offset_(stored.end_offset),
      seen_durable_(Offset()),
      role_(context.peers == nullptr ? Role::kServed : Role::kElsewhere),
      seen_{stored.end_offset, stored.end_offset, stored.end_offset},
      stored_(std::move(stored)),
      end_offset_(stored_.end_offset),
      last_timestamp_(stored_.last_timestamp),
      writers_(stored_.writers) {
  if (!stored_.segments.empty()) anchor_ = stored_.segments.back().base_offset;
}

Offset BucketLog::local_start_offset() const {
  const MutexLock lock(mutex_);
  return std::max(floor_offset(), role_ == Role::kElsewhere ? seen_.start : stored_.start_offset());
}

Offset BucketLog::on_disk_offset() const {
  const MutexLock lock(mutex_);
  size_t first = stored_.segments.size();
  while (first > 0 && stored_.segments[first - 1].local) --first;
  return std::max(floor_offset(), first == 0 ? stored_.start_offset() : stored_.EndOf(first - 1));
}

BucketLog::Usage BucketLog::usage() const {
  const RetentionHolds* holds = context_.hooks.holds;
  const auto limits = holds == nullptr ? RetentionHolds::Limits() : holds->LimitsOf(key_);
  const MutexLock lock(mutex_);
  Usage usage;
  for (size_t i = 0; i < stored_.segments.size(); ++i) {
    const SegmentInfo& info = stored_.segments[i];
    usage.bytes += info.size;
    if (info.local) usage.local_bytes += info.size;
    if (info.last_timestamp < limits.before_time_ms && stored_.EndOf(i) > limits.before_offset)
      usage.held_bytes += info.size;
  }
  for (const SharedBytes& batch : tail_) usage.bytes += batch.size();
  return usage;
}

Offset BucketLog::earliest_offset() const {
  const Offset start = local_start_offset();
  return context_.hooks.cold != nullptr ? context_.hooks.cold->EarliestOffset(key_, start) : start;
}

Offset BucketLog::end_offset() const {
  const MutexLock lock(mutex_);
  return role_ == Role::kServed ? end_offset_ : std::max(end_offset_, seen_.end);
}

Status BucketLog::StopTable(std::string_view finding) const {
  return context_.stopped.Stop(key_.table, fmt::format("in {}, {}", key_.ToString(), finding));
}

Result<std::string> BucketLog::Read(Offset offset, size_t max_bytes) const {
  return ReadParts(offset, max_bytes).Map(Joined);
}

Result<ByteParts> BucketLog::ReadParts(Offset offset, size_t max_bytes) const {
  ARROW_RETURN_NOT_OK(CheckNotStopped());
  if (!is_shared()) return ReadHeld(offset, max_bytes);
  if (offset == durable_offset()) return ByteParts();
  const uint64_t replacements = replacements_;
  if (role_ != Role::kElsewhere && (offset < durable_offset_ || CheckServed().ok())) {
    auto bytes = ReadHeld(offset, max_bytes);
    if (replacements == replacements_) return bytes;
  }
  return context_.peers->Read(key_, offset, max_bytes).Map(AsParts);
}

Offset BucketLog::VisitInParts(Offset offset, const Segment::PartsVisit& visit) const {
  if (!CheckNotStopped().ok()) return offset;
  MutexLock lock(mutex_);
  const uint64_t replacements = replacements_;
  const auto after =
      std::ranges::upper_bound(stored_.segments, offset, {}, &SegmentInfo::base_offset);
  if (after == stored_.segments.begin() || offset >= stored_.end_offset || !(after - 1)->local ||
      offset < floor_offset_)
    return offset;
  const SegmentInfo info = *(after - 1);
  lock.unlock();
  Offset next = offset;
  // Those that are in memory need no loading.
  ByteParts cached = context_.cache.Find(key_, next, 0);
  if (cached.empty()) next = SegmentOf(info).VisitInParts(offset, visit);
  while (!cached.empty()) {
    const BatchView batch(cached[0]);
    const Result<bool> wants_more = visit(batch, {});
    if (wants_more.ok()) next = batch.next_offset();
    cached = wants_more.ValueOr(false) ? context_.cache.Find(key_, next, 0) : ByteParts();
  }
  return replacements == replacements_ && !dropped_ ? next : offset;
}

Result<ByteParts> BucketLog::ReadHeld(Offset offset, size_t max_bytes) const {
  const uint64_t replacements = replacements_;
  const Offset durable = durable_offset_;
  // A gap that SkipTo has asked for may not be durable yet.
  if (offset >= durable && offset <= std::max(durable, resume_offset())) return ByteParts();
  if (offset < durable && offset >= local_start_offset()) {
    Result<ByteParts> bytes = ReadThroughCache(offset, max_bytes);
    // Retention or a drop may have taken the segment meanwhile.
    if (dropped_) return Error(Code::kUnknownTableOrBucket, "{} has been dropped", key_.ToString());
    if (offset >= local_start_offset()) {
      ARROW_RETURN_NOT_OK(bytes);
      if (bytes->empty()) return Error(Code::kNotLeader, "{} has left this node", key_.ToString());
      ARROW_RETURN_NOT_OK(KeepUntilLost(*bytes, key_));
      ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(*bytes));
      // If the bucket has moved meanwhile, the caller throws the bytes away.
      if (const std::string fault = FindFaultInRead(batches, offset, durable_offset_);
          !fault.empty() && replacements == replacements_ && role_ == Role::kServed)
        return StopTable(fault);
      if (offset >= resume_offset_) return bytes;
      std::string shown = Joined(*bytes);
      ShowGapsAsEmpty(shown);
      return AsParts(std::move(shown));
    }
  }
  const Offset earliest = earliest_offset();
  if (offset >= earliest && offset < durable)
    return context_.hooks.cold->Read(key_, offset, max_bytes).Map(AsParts);
  return Error(Code::kOffsetOutOfRange, "offset {} is out of range: {} holds offsets {} to {}",
               offset, key_.ToString(), earliest, durable);
}

Result<ByteParts> BucketLog::ReadThroughCache(Offset offset, size_t max_bytes) const {
  ByteParts parts = context_.cache.Find(key_, offset, max_bytes);
  if (parts.empty()) return ReadLocal({offset}, max_bytes);
  const Offset next = BatchView(parts.back()).next_offset();
  const size_t room = max_bytes - std::min(SizeOf(parts), max_bytes);
  if (room == 0 || next >= durable_offset_ || !context_.cache.Find(key_, next, 0).empty())
    return parts;
  // A failure is left for the read that starts there.
  const ByteParts more = ReadLocal({next}, room).ValueOr({});
  if (!more.empty() && SizeOf(more) <= room && BatchView(more[0]).base_offset() == next)
    parts.insert(parts.end(), more.begin(), more.end());
  return parts;
}

Result<Offset> BucketLog::OffsetAt(int64_t timestamp) const {
  ARROW_RETURN_NOT_OK(CheckNotStopped());
  const uint64_t replacements = replacements_;
  if (!is_shared() || CheckServed().ok()) {
    auto offset = HeldOffsetAt(timestamp);
    if (replacements == replacements_) return offset;
  }
  return context_.peers->OffsetAt(key_, timestamp);
}

Result<Offset> BucketLog::HeldOffsetAt(int64_t timestamp) const {
  const Offset durable = durable_offset_;
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadLocal({Offset(), timestamp}, 0));
  const Offset start = local_start_offset();
  const Offset found =
      std::max(floor_offset(), bytes.empty() ? durable : BatchView(bytes[0]).base_offset());
  // Times never fall, so only a search that ends at the first batch can have missed earlier ones.
  if (found > start || earliest_offset() >= start) return found;
  ARROW_ASSIGN_OR_RAISE(const auto cold, context_.hooks.cold->OffsetAt(key_, timestamp, start));
  return cold.value_or(found);
}

Result<ByteParts> BucketLog::ReadLocal(Segment::Target target, size_t max_bytes) const {
  MutexLock lock(mutex_);
  const auto& segments = stored_.segments;
  const auto holder = std::ranges::partition_point(segments, [&](const SegmentInfo& segment) {
    mutex_.AssumeHeld();
    const Offset end =
        &segment == &segments.back() ? stored_.end_offset : (&segment + 1)->base_offset;
    return end <= target.offset || segment.last_timestamp < target.timestamp;
  });
  if (holder != segments.end()) {
    const SegmentInfo info = *holder;
    // A cluster closes most segments while they are small, so a reader soon needs the next ones.
    std::vector<SegmentInfo> ahead;
    uint64_t distance = info.size;
    for (auto next = holder + 1; max_bytes >= BlockCache::kBulkBytes && next != segments.end() &&
                                 !next->local && distance < BlockCache::kAheadBytes;
         ++next)
      distance += std::max(ahead.emplace_back(*next).size, BlockCache::kBulkBytes);
    lock.unlock();
    for (const SegmentInfo& next : ahead) context_.remote->ReadAhead(SegmentOf(next));
    auto bytes = ReadSegment(info, target, max_bytes);
    if (CodeOf(bytes.status()) == Code::kNotFound) {
      return Recode(bytes.status(), Code::kCorrupt, "a segment is missing");
    }
    return bytes;
  }

  ByteParts batches;
  size_t size = 0;
  auto at = std::ranges::partition_point(
      tail_, [&](const SharedBytes& batch) { return !target.IsReachedBy(BatchView(batch)); });
  for (; at != tail_.end() && BatchView(*at).base_offset() < durable_offset_; ++at) {
    if (size > 0 && size + at->size() > max_bytes) break;
    size += batches.emplace_back(*at).size();
  }
  return batches;
}

Result<ByteParts> BucketLog::ReadSegment(SegmentInfo info, Segment::Target target,
                                         size_t max_bytes) const {
  if (info.local) {
    auto bytes = SegmentOf(info).Read(target, max_bytes);
    if (!IsMissingOrDamaged(bytes.status())) return bytes;
    // It may have been uploaded, and have left the disk, since the caller looked.
    const MutexLock lock(mutex_);
    const auto now =
        std::ranges::find(stored_.segments, info.base_offset, &SegmentInfo::base_offset);
    if (now == stored_.segments.end() || !now->remote) return bytes;
    info = *now;
  }
  return context_.remote->Read(SegmentOf(info), target, max_bytes);
}

// The log cannot know which sequence a writer from before a gap is at, and the first batch to
// arrive need not be the writer's oldest. Taking it would leave the older ones out of order for
// good. Clients retry their batches in order, so each is refused until the lowest has come a second
// time.
Result<std::optional<Offset>> BucketLog::CheckSequence(BatchView batch) const {
  // After this many refusals, the writer is taken to have given up its lowest batch.
  constexpr int kMostRefusals = 50;
  auto checked = writers_.Check(batch);
  if (has_most_writers_ && batch.writer() != kNoWriter && !writers_.Knows(batch.writer()))
    return TooManyWriters();
  if (resume_offset_ == 0 || !checked.ok() || batch.sequence() <= 0 ||
      writers_.Knows(batch.writer()))
    return checked;
  const auto [found, is_new] = returning_.try_emplace(batch.writer(), batch.sequence());
  ReturningWriter& writer = found->second;
  if (!is_new && batch.sequence() == writer.lowest_sequence) return checked;
  if (batch.sequence() < writer.lowest_sequence || ++writer.refusals > kMostRefusals)
    writer = {batch.sequence()};
  return Error(Code::kRecovering, "{} has been recovered since this writer's last batch; try again",
               key_.ToString());
}

Status BucketLog::TooManyWriters() const {
  return Error(Code::kOverloaded,
               "{} takes no new writer until some of those that it remembers have expired. Keep "
               "writers open for longer, or lower 'server.writer-id.expiration-time'",
               key_.ToString());
}

Result<bool> BucketLog::IsDuplicate(BatchView batch) const {
  const MutexLock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const auto duplicate, CheckSequence(batch));
  return duplicate.has_value();
}

Result<BucketLog::Accepted> BucketLog::Accept(SharedBytes batch, int64_t now_ms) {
  if (sealed_) return Error(Code::kUnknownTableOrBucket, "{} has been dropped", key_.ToString());
  const MutexLock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const auto duplicate, CheckSequence(BatchView(batch)));
  if (duplicate && *duplicate >= end_offset_) {
    return Error(Code::kCorrupt,
                 "the checkpoint has this batch at offset {} of {}, whose log ends at {}; send it "
                 "with a new writer",
                 *duplicate, key_.ToString(), end_offset_);
  }
  if (duplicate) return Accepted{*duplicate};
  StampBatch(batch.writable(), end_offset_, std::max(now_ms, last_timestamp_));
  Accepted accepted{end_offset_, std::move(batch)};
  Push(accepted.batch);
  if (!returning_.empty()) returning_.erase(BatchView(accepted.batch).writer());
  return accepted;
}

void BucketLog::MarkDurable(BatchView batch) {
  if (batch.base_offset() <= durable_offset_) {
    durable_offset_ = batch.next_offset();
    return;
  }
  (void)StopTable(fmt::format("offset {} would count as durable, though {} has not been synced",
                              batch.base_offset(), durable_offset_.load()));
}

SharedBytes BucketLog::TakeGap(int64_t now_ms) {
  const MutexLock lock(mutex_);
  if (role_ != Role::kServed || dropped_ || end_offset_ >= resume_offset_) return {};
  auto gap = SharedBytes(
      MakeGap(end_offset_, resume_offset_, last_old_writer_, std::max(now_ms, last_timestamp_)));
  Push(gap);
  return gap;
}

Result<bool> BucketLog::Restore(const SharedBytes& batch) {
  const MutexLock lock(mutex_);
  const BatchView view(batch);
  if (view.next_offset() <= end_offset_) return false;
  if (view.base_offset() != end_offset_) {
    return Error(Code::kCorrupt, "the journal goes on at offset {} of {}, whose log ends at {}",
                 view.base_offset(), key_.ToString(), end_offset_);
  }
  Push(batch);
  durable_offset_ = end_offset_;
  return true;
}

void BucketLog::Push(const SharedBytes& batch) {
  const BatchView view(batch);
  tail_.push_back(batch);
  end_offset_ = view.next_offset();
  last_timestamp_ = view.timestamp();
  writers_.Record(view);
}

Segment BucketLog::SegmentOf(const SegmentInfo& info) const {
  return {context_.files, context_.directory, key_, info};
}

bool BucketLog::IsClosed(const SegmentInfo& info) const {
  return info.closed || info.size >= context_.segment_bytes || &info != &stored().segments.back();
}

Segment BucketLog::SegmentToExtend() const {
  if (!stored().segments.empty() && !IsClosed(stored().segments.back())) {
    Segment last = SegmentOf(stored().segments.back());
    // A lost or damaged segment must not stop this bucket's writes, and with them the journal.
    if (!IsMissingOrDamaged(last.Open().status())) return last;
  }
  return SegmentOf({stored().end_offset});
}

Result<ByteParts> BucketLog::WriteNext(Segment& segment, Offset until) {
  const Offset first = stored().end_offset;
  MutexLock lock(mutex_);
  if (tail_.empty() || BatchView(tail_.front()).base_offset() != first)
    return StopTable(fmt::format("no batch follows its segments' end at {}", first));
  ByteParts batches{tail_.front()};
  if (const auto found = placed_.find(first); found != placed_.end()) {
    const Placed& placed = found->second;  // Only the holder of `write_mutex_` removes it.
    lock.unlock();
    if (placed.placement.start == 0) segment = SegmentOf({first});
    if (dropped_) return batches;
    if (segment.IsFollowedBy(placed.placement) && !IsMissingOrDamaged(segment.Open().status())) {
      ARROW_RETURN_NOT_OK(segment.Adopt(batches[0], placed.placement, placed.crcs));
      return batches;
    }
    // A recovery has laid out the earlier batches otherwise. This one is written again, and not
    // over those that were placed after it.
    if (segment.info().base_offset == placed.placement.segment) segment = SegmentOf({first});
    lock.lock();
  }
  const auto next_placed = placed_.upper_bound(first);
  if (next_placed != placed_.end()) until = std::min(until, next_placed->first);
  uint64_t size = segment.info().size + batches[0].size();
  for (auto at = tail_.begin() + 1;
       at != tail_.end() && BatchView(*at).base_offset() < until && size < context_.segment_bytes;
       ++at)
    size += batches.emplace_back(*at).size();
  lock.unlock();
  if (!dropped_) ARROW_RETURN_NOT_OK(segment.Append(batches));
  return batches;
}

Status BucketLog::Flush(uint64_t& moved) {
  const MutexLock write_lock(write_mutex_);
  const Offset until = durable_offset_;
  while (stored().end_offset < until) {
    Segment segment = SegmentToExtend();
    ARROW_ASSIGN_OR_RAISE(const ByteParts batches, WriteNext(segment, until));
    for (const SharedBytes& batch : batches) {
      if (batch.size() >= context_.large_batch_bytes && context_.fills_cache && !dropped_ &&
          !IsLost(BatchView(batch)))
        context_.cache.Add(key_, batch);
    }
    const MutexLock lock(mutex_);
    const SegmentInfo& info = segment.info();
    if (!dropped_) {
      if (stored_.segments.empty() || stored_.segments.back().base_offset != info.base_offset)
        stored_.segments.emplace_back();
      stored_.segments.back() = info;
      first_unsynced_ = std::min(first_unsynced_, info.base_offset);
    }
    placed_.erase(stored_.end_offset);
    for (const SharedBytes& batch : batches) {
      const BatchView view(batch);
      stored_.writers.Record(view);
      stored_.end_offset = view.next_offset();
      stored_.last_timestamp = view.timestamp();
      tail_.pop_front();
    }
    moved += SizeOf(batches);
  }
  return Status::OK();
}

std::vector<Segment> BucketLog::Segments(Offset from) const {
  std::vector<Segment> segments;
  for (const SegmentInfo& info : stored().segments) {
    if (info.local && info.base_offset >= from) segments.push_back(SegmentOf(info));
  }
  return segments;
}

void BucketLog::MarkSynced(const StoredBucket& synced) {
  if (synced.end_offset == stored().end_offset) {
    first_unsynced_ = Offset::Max();
  } else if (!synced.segments.empty()) {
    first_unsynced_ = std::max(first_unsynced_, synced.segments.back().base_offset);
  }
}

size_t BucketLog::CountExpired() const {
  const RetentionHolds::Limits limits = context_.hooks.holds->LimitsOf(key_);
  const auto& segments = stored().segments;
  size_t count = 0;
  while (count < segments.size() && stored().EndOf(count) <= limits.before_offset &&
         segments[count].last_timestamp < limits.before_time_ms)
    ++count;
  return count;
}

std::vector<Segment> BucketLog::TakeExpired() {
  if (context_.hooks.holds == nullptr || stored().segments.empty() || role_ != Role::kServed ||
      !CheckNotStopped().ok())
    return {};
  if (CountExpired() == 0 || !context_.hooks.holds->MayExpireNow(key_)) return {};
  // Counted again, as that answer may rest on something that has lowered the limits.
  const size_t count = CountExpired();
  if (count == 0) return {};
  const MutexLock write_lock(write_mutex_);
  for (size_t i = 0; i < count; ++i) {
    if (HasPlacedIn(stored().segments[i].base_offset)) return {};
  }
  const Offset start = stored().EndOf(count - 1);
  if (const auto holder = context_.hooks.holds->WhoNeeds(key_, start); !holder.empty()) {
    // If the limits have fallen meanwhile, as when a lake is rolled back, it is no fault.
    if (CountExpired() >= count) {
      (void)StopTable(fmt::format("retention would delete offsets before {}, which {} still needs",
                                  start, holder));
    }
    return {};
  }
  const MutexLock lock(mutex_);
  auto& segments = stored_.segments;
  std::vector<Segment> expired;
  expired.reserve(count);
  for (size_t i = 0; i < count; ++i) expired.push_back(SegmentOf(segments[i]));
  segments.erase(segments.begin(), segments.begin() + std::ssize(expired));
  return expired;
}

bool BucketLog::ExpireWriters(int64_t time_ms) {
  const MutexLock lock(mutex_);
  const bool has_expired = stored_.writers.Expire(time_ms);
  if (has_expired || stored_.writers.bytes() > 0) {
    // The two then share their memory.
    writers_ = stored_.writers;
    for (const SharedBytes& batch : tail_) writers_.Record(BatchView(batch));
  }
  return has_expired;
}

void BucketLog::CloseSegment() {
  const MutexLock lock(mutex_);
  // Placed batches would have to be copied to another segment.
  if (!stored_.segments.empty() && placed_.empty()) stored_.segments.back().closed = true;
}

std::vector<std::pair<Segment, Offset>> BucketLog::AwaitingUpload() const {
  const MutexLock lock(mutex_);
  std::vector<std::pair<Segment, Offset>> waiting;
  for (size_t i = 0; i < stored_.segments.size(); ++i) {
    const SegmentInfo& info = stored_.segments[i];
    if (!info.remote && IsClosed(info)) waiting.emplace_back(SegmentOf(info), stored_.EndOf(i));
  }
  return waiting;
}

void BucketLog::MarkRemote(const SegmentInfo& uploaded) {
  const MutexLock lock(mutex_);
  for (SegmentInfo& info : stored_.segments) {
    if (info.base_offset == uploaded.base_offset && info.size == uploaded.size)
      info.remote = info.closed = true;
  }
}

Segment BucketLog::TakeLocalCopy(size_t segment) {
  const MutexLock lock(mutex_);
  stored_.segments[segment].local = false;
  return SegmentOf(stored_.segments[segment]);
}

}  // namespace tarn
