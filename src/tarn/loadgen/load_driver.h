#pragma once

#include <condition_variable>
#include <deque>
#include <optional>
#include <span>
#include <thread>

#include "tarn/base/mutex.h"
#include "tarn/loadgen/target.h"

namespace tarn::loadgen {

/// How hard a load pushes.
struct Pace {
  int in_flight = 8;    ///< The most requests in flight.
  int per_request = 1;  ///< The most buckets in one request.
  /// After this, no more work is begun.
  std::optional<Millis> duration;
};

/// Keeps requests in flight until a job has no more work, and times that. The buckets take turns,
/// and each is in one request at most, so a retry cannot change their order. A job has:
///
///     kApi
///     Part                                    // A bucket's answer, with its id and error.
///     Result<bool> Begin(int32_t bucket);     // Chooses its next work, unless it has no more.
///     const Request& RequestFor(std::span<const int32_t> buckets);
///     static Result<std::vector<Part>> Parse(std::string_view body);  // On the network's thread.
///     Status Finish(const Part& part, Measurement& out);
template <typename Job>
class LoadDriver {
 public:
  static Result<Measurement> Run(const Target& target, Job& job, const Pace& pace) {
    LoadDriver pump(target, job, pace);
    const Stopwatch watch(target.server_cpu);
    while (true) {
      if (target.interrupted()) return Interrupted();
      ARROW_RETURN_NOT_OK(pump.Forgive(pump.Fill()));
      if (pump.in_flight_ == 0 && pump.waiting_.empty()) break;
      ARROW_RETURN_NOT_OK(pump.TakeReplies());
    }
    watch.Stop(pump.out_);
    return pump.out_;
  }

 private:
  struct Reply {
    std::vector<int32_t> buckets;
    Micros latency;
    Result<std::vector<typename Job::Part>> parts;
  };

  /// What the network's thread hands to ours. It may outlive the load driver.
  struct Mailbox {
    Mutex mutex;
    std::condition_variable arrived;
    std::vector<Reply> replies GUARDED_BY(mutex);
  };

  LoadDriver(const Target& target, Job& job, const Pace& pace)
      : table_(*target.table), job_(job), pace_(pace), begun_(target.buckets()) {
    for (int32_t bucket = 0; bucket < target.buckets(); ++bucket) waiting_.push_back(bucket);
  }

  Status Fill() {
    while (in_flight_ < pace_.in_flight && !waiting_.empty() && client::Now() >= retry_at_) {
      if (leaders_.empty()) ARROW_RETURN_NOT_OK(FindLeaders());
      const bool has_time =
          !pace_.duration || client::Now() - start_ < *pace_.duration || out_.latency.count() == 0;
      const Address leader = leaders_[waiting_.front()];
      std::vector<int32_t> buckets;
      for (auto next = waiting_.begin();
           next != waiting_.end() && std::ssize(buckets) < pace_.per_request;) {
        const int32_t bucket = *next;
        if (leaders_[bucket] != leader) {
          ++next;
          continue;
        }
        next = waiting_.erase(next);
        if (!begun_[bucket] && has_time) {
          ARROW_ASSIGN_OR_RAISE(begun_[bucket], job_.Begin(bucket));
        }
        if (begun_[bucket]) buckets.push_back(bucket);
      }
      if (!buckets.empty()) Send(leader, buckets);
    }
    return Status::OK();
  }

  Status FindLeaders() {
    std::vector<Address> leaders(begun_.size());
    for (BucketNumber bucket{0}; bucket < std::ssize(leaders); ++bucket) {
      ARROW_ASSIGN_OR_RAISE(leaders[bucket], table_.LeaderOf({.bucket = bucket}));
    }
    leaders_ = std::move(leaders);
    return Status::OK();
  }

  void Send(const Address& leader, const std::vector<int32_t>& buckets) {
    ++in_flight_;
    const auto& request = job_.RequestFor(buckets);
    table_.session().SendUnparsed(
        leader, Job::kApi, request, table_.session().request_timeout(),
        [mailbox = mailbox_, buckets, sent = client::Now()](const Result<std::string_view>& body) {
          Reply reply{buckets, client::Now() - sent, body.ok() ? Job::Parse(*body) : body.status()};
          MutexLock lock(mailbox->mutex);
          mailbox->replies.push_back(std::move(reply));
          lock.unlock();
          mailbox->arrived.notify_one();
        });
  }

  Status TakeReplies() {
    MutexLock lock(mailbox_->mutex);
    mailbox_->arrived.wait_for(lock, client::kRetryPause, [&]() REQUIRES(mailbox_->mutex) {
      return !mailbox_->replies.empty();
    });
    const std::vector<Reply> replies = std::exchange(mailbox_->replies, {});
    lock.unlock();
    for (const Reply& reply : replies) {
      --in_flight_;
      out_.latency.Add(reply.latency);
      waiting_.insert(waiting_.end(), reply.buckets.begin(), reply.buckets.end());
      ARROW_RETURN_NOT_OK(Forgive(reply.parts.status()));
      if (reply.parts.ok()) ARROW_RETURN_NOT_OK(Settle(reply.buckets, *reply.parts));
    }
    return Status::OK();
  }

  Status Settle(std::vector<int32_t> unanswered, const std::vector<typename Job::Part>& parts) {
    for (const typename Job::Part& part : parts) {
      if (std::erase(unanswered, part.bucket_id()) == 0)
        return Error(Code::kInvalid,
                     "the server answered for a bucket that it was not asked about");
      // A retried batch may have been stored the first time.
      if (const Status status = ErrorOf(part);
          !status.ok() && CodeOf(status) != Code::kDuplicateSequence) {
        ARROW_RETURN_NOT_OK(Forgive(status));
        continue;
      }
      ARROW_RETURN_NOT_OK(job_.Finish(part, out_));
      begun_[part.bucket_id()] = false;
      failing_since_.reset();
    }
    if (unanswered.empty()) return Status::OK();
    return Forgive(Error(Code::kNetwork, "the server left a bucket out of its answer"));
  }

  /// Turns a failure that is worth another try into success, until nothing has worked for too long.
  Status Forgive(const Status& status) {
    if (!client::IsPassing(status)) return status;
    const client::Instant now = client::Now();
    if (!failing_since_) failing_since_ = now;
    ++out_.retries;
    table_.Forget();
    leaders_.clear();
    retry_at_ = now + client::kRetryPause;
    return now - *failing_since_ < table_.session().request_timeout() ? Status::OK() : status;
  }

  client::OpenTable& table_;
  Job& job_;
  const Pace pace_;
  const client::Instant start_ = client::Now();
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();

  std::deque<int32_t> waiting_;
  std::vector<bool> begun_;
  std::vector<Address> leaders_;
  int in_flight_ = 0;
  client::Instant retry_at_;
  std::optional<client::Instant> failing_since_;
  Measurement out_;
};

/// What jobs share whose answers are parsed whole.
template <typename Response>
struct ParsedAnswers {
  using Part = std::remove_cvref_t<decltype(Response().buckets_resp(0))>;

  static Result<std::vector<Part>> Parse(std::string_view body) {
    Response response;
    ARROW_RETURN_NOT_OK(ParseMessage(body, response));
    auto& parts = *response.mutable_buckets_resp();
    return std::vector<Part>(std::make_move_iterator(parts.begin()),
                             std::make_move_iterator(parts.end()));
  }
};

/// A ProduceLog or a PutKv, without its batches.
template <typename Request>
Request WriteRequestFor(const Target& target, int32_t acks) {
  Request request;
  request.set_acks(acks);
  request.set_table_id(target.table->info().id);
  request.set_timeout_ms(static_cast<int32_t>(
      std::min<int64_t>(target.table->session().request_timeout().count(), INT32_MAX)));
  return request;
}

}  // namespace tarn::loadgen
