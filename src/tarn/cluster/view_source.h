#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "tarn/base/mutex.h"
#include "tarn/cluster/view.h"
#include "tarn/meta/etcd_store.h"

namespace tarn {

/// Gives one view of the cluster after another, at a cost that follows what has changed. It applies
/// the events of a watch, and reads all keys only when it finds that it has missed some.
class ViewSource {
 public:
  struct Next {
    CurrentView::Ptr view;
    /// The keys of the catalog that have changed since the view before, or nothing if any may have.
    std::optional<std::set<std::string>> catalog_keys;
  };

  /// A watch that has been silent for this long is checked, since it may have died without a word.
  static constexpr Millis kCheckInterval = std::chrono::seconds(2);

  explicit ViewSource(EtcdStore& etcd) : etcd_(etcd) {}

  /// `on_news` is called, on another thread, when Read has something new.
  void Start(std::function<void()> on_news);
  void Stop() { watch_.reset(); }

  /// For one thread at a time. kFenced if etcd is older than the view before.
  Result<Next> Read();

 private:
  Result<bool> IsCurrent();

  EtcdStore& etcd_;
  CurrentView::Ptr view_ = std::make_shared<ClusterView>();
  bool is_sound_ = false;  ///< The view has all events that were taken.
  int64_t heard_ms_ = 0;

  Mutex mutex_;
  EtcdStore::News news_ GUARDED_BY(mutex_);
  std::shared_ptr<void> watch_;
};

}  // namespace tarn
