#include "tarn/log/block_cache.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/io/interfaces.h>

#include "tarn/log/file_cache.h"
#include "tarn/store/request_scope.h"

namespace tarn {
namespace {

Status StoreIsSilent() {
  return Error(Code::kStorage, "remote storage does not answer; try again");
}

Status CutShort(const BlockCache::Object& object) {
  return Error(Code::kCorrupt, "{} is cut short", object.uri);
}

}  // namespace

Status BlockCache::Read(const Object& object, uint64_t position, std::span<char> out) {
  constexpr size_t kMostAtOnce = kAheadBytes / kBlockBytes;
  constexpr Millis kWaitInOutage(500);
  if (out.empty()) return Status::OK();
  const Time impatient = std::chrono::steady_clock::now() + kWaitInOutage;
  const uint64_t last = (position + out.size() - 1) / kBlockBytes;
  bool reads_ahead = out.size() >= kBulkBytes;
  std::deque<std::shared_ptr<Block>> wanted;
  for (uint64_t next = position / kBlockBytes; !out.empty(); wanted.pop_front()) {
    MutexLock lock(mutex_);
    for (; next <= last && wanted.size() < kMostAtOnce; ++next) {
      ARROW_ASSIGN_OR_RAISE(wanted.emplace_back(), Request(object, next));
    }
    if (next > last && std::exchange(reads_ahead, false)) RequestAhead(object, next, kMostAtOnce);
    const Block& block = *wanted.front();
    while (!block.bytes) {
      const Waiting waiting;
      Time deadline = progress_ + timeout_;
      if (!outage_.ok()) deadline = std::min(deadline, impatient);
      if (std::chrono::steady_clock::now() >= deadline) return outage_ & StoreIsSilent();
      loaded_.wait_until(lock, deadline);
    }
    lock.unlock();
    ARROW_RETURN_NOT_OK(*block.bytes);
    const size_t copied = (*block.bytes)->copy(out.data(), out.size(), position % kBlockBytes);
    position += copied;
    out = out.subspan(copied);
  }
  return Status::OK();
}

void BlockCache::ReadAhead(const Object& object) {
  const MutexLock lock(mutex_);
  RequestAhead(object, 0, 1);
}

// What has not been read yet takes half of the cache at most, or it would push itself out.
void BlockCache::RequestAhead(const Object& object, uint64_t first, uint64_t count) {
  if (!IsRemoteUri(object.uri)) return;
  for (uint64_t number = first; number < first + count && number * kBlockBytes < object.size;
       ++number) {
    const uint64_t size = std::min(kBlockBytes, object.size - number * kBlockBytes);
    if (blocks_.contains({object.uri, number})) continue;
    if (unread_bytes_ + size > capacity_ / 2) return;
    const auto block = Request(object, number);
    if (!block.ok()) return;
    (*block)->unread_bytes = size;
    unread_bytes_ += size;
  }
}

Result<std::shared_ptr<BlockCache::Block>> BlockCache::Request(const Object& object,
                                                               uint64_t number) {
  const Key key{object.uri, number};
  if (const auto found = blocks_.find(key); found != blocks_.end()) {
    if (found->second->bytes) uses_.splice(uses_.begin(), uses_, found->second->use);
    unread_bytes_ -= std::exchange(found->second->unread_bytes, 0);
    return found->second;
  }
  const Time now = std::chrono::steady_clock::now();
  if (loading_ == 0) progress_ = now;
  if (now >= progress_ + timeout_) return StoreIsSilent();
  ++loading_;
  auto block = blocks_[key] = std::make_shared<Block>();
  const Purpose purpose = RequestScope::Current().purpose;
  loaders_.Post([this, object, key, block, purpose] {
    const RequestScope scope(purpose == Purpose::kOther ? Purpose::kRead : purpose);
    Result<std::string> bytes = Fetch(object, key.second);
    const MutexLock lock(mutex_);
    --loading_;
    progress_ = std::chrono::steady_clock::now();
    outage_ = IsMissingOrDamaged(bytes.status()) ? Status::OK() : bytes.status();
    block->bytes = std::move(bytes);
    loaded_.notify_all();
    if (!block->bytes->ok()) {
      unread_bytes_ -= block->unread_bytes;
      blocks_.erase(key);
      return;
    }
    block->use = uses_.insert(uses_.begin(), key);
    bytes_ += (*block->bytes)->size();
    while (bytes_ > capacity_) Evict(blocks_.find(uses_.back()));
  });
  return block;
}

Result<std::string> BlockCache::Fetch(const Object& object, uint64_t number) {
  const uint64_t start = number * kBlockBytes;
  const uint64_t size = std::min(kBlockBytes, object.size - start);
  std::string bytes;
  if (size == object.size) {
    ARROW_ASSIGN_OR_RAISE(bytes, store_.Get(object.uri));
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto file,
                          store_.OpenWithSize(object.uri, static_cast<int64_t>(object.size)));
    bytes.resize(size);
    const Result<int64_t> read =
        file->ReadAt(static_cast<int64_t>(start), std::ssize(bytes), bytes.data());
    if (!read.ok() && IsCutShort(object, read.status())) return CutShort(object);
    ARROW_RETURN_NOT_OK(read);
    bytes.resize(*read);
  }
  if (bytes.size() < size) return CutShort(object);
  bytes.resize(size);
  return bytes;
}

// A store refuses a range that its object lacks, which would otherwise pass for an outage.
bool BlockCache::IsCutShort(const Object& object, const Status& failure) {
  if (CodeOf(failure) == Code::kNotFound) return false;
  const auto file = store_.OpenForRead(object.uri);
  return file.ok() && std::cmp_less((*file)->GetSize().ValueOr(INT64_MAX), object.size);
}

void BlockCache::Evict(std::map<Key, std::shared_ptr<Block>>::iterator block) {
  unread_bytes_ -= block->second->unread_bytes;
  bytes_ -= (*block->second->bytes)->size();
  uses_.erase(block->second->use);
  blocks_.erase(block);
}

void BlockCache::Forget(const std::string& uri) {
  const MutexLock lock(mutex_);
  for (auto at = blocks_.lower_bound({uri, 0}); at != blocks_.end() && at->first.first == uri;) {
    const auto block = at++;
    if (block->second->bytes) Evict(block);
  }
}

}  // namespace tarn
