#pragma once

#include <deque>
#include <functional>

#include "tarn/base/testing.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// An object store whose calls fail, stall, take effect though they fail, or take effect late.
class FaultyStore final : public ObjectStore {
 public:
  int percent = 0;  ///< Of the calls that go wrong.
  /// A commit that lands and reports failure loses its committed offsets. To the server it is then
  /// another engine's, as it would be if the server believed the answer and not the lake.
  bool hides_landed_commits = false;

  FaultyStore(ObjectStore& real, ManualExecutor& time, uint64_t seed)
      : real_(real), time_(time), random_(seed) {}

  /// The oldest request that timed out arrives after all.
  void DeliverLateRequest() {
    if (late_.empty()) return;
    (void)late_.front()();
    late_.pop_front();
  }

  Result<std::string> Get(const std::string& uri) override {
    return Reading([&] { return real_.Get(uri); });
  }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) override {
    return Reading([&] { return real_.OpenForRead(uri); });
  }
  Result<std::vector<std::string>> List(const std::string& directory,
                                        std::string_view prefix) override {
    return Reading([&] { return real_.List(directory, prefix); });
  }
  Result<std::vector<std::string>> ListTree(const std::string& directory) override {
    return Reading([&] { return real_.ListTree(directory); });
  }
  Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) override {
    return Reading([&] { return real_.OpenForWrite(uri); });
  }
  Status Put(const std::string& uri, std::string_view bytes) override {
    return Writing([this, uri, copy = std::string(bytes)] { return real_.Put(uri, copy); });
  }
  Status PutIfAbsent(const std::string& uri, std::string_view bytes) override {
    constexpr std::string_view kMarkKey = "tarn.version";
    if (const size_t at = bytes.rfind(kMarkKey);
        hides_landed_commits && at != std::string_view::npos && GoesWrong()) {
      (void)real_.PutIfAbsent(uri, std::string(bytes).replace(at, 4, "none"));
      return Failure();
    }
    return Writing([this, uri, copy = std::string(bytes)] { return real_.PutIfAbsent(uri, copy); });
  }
  Status Delete(const std::string& uri) override {
    return Writing([this, uri] { return real_.Delete(uri); });
  }
  Status DeleteAll(const std::string& directory) override {
    return Reading([&] { return real_.DeleteAll(directory); });
  }

 private:
  bool GoesWrong() { return std::cmp_less(random_.Below(100), percent); }
  static Status Failure() { return Error(Code::kStorage, "the store has an injected failure"); }

  template <typename Call>
  auto Reading(const Call& call) -> decltype(call()) {
    if (GoesWrong()) return Failure();
    return call();
  }

  Status Writing(const std::function<Status()>& call) {
    if (!GoesWrong()) return call();
    switch (random_.Below(5)) {
      case 0:
        (void)call();
        break;
      case 1:
        late_.push_back(call);
        break;
      case 2:  // The SDK retries a request whose answer was lost.
        (void)call();
        return call();
      case 3:
        time_.Jump(random_.Below(8) == 0 ? std::chrono::hours(40) : std::chrono::minutes(2));
        return call();
      default:
        break;
    }
    return Failure();
  }

  ObjectStore& real_;
  ManualExecutor& time_;
  SeededRandom random_;
  std::deque<std::function<Status()>> late_;
};

}  // namespace tarn
