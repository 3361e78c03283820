#include "tarn/cluster/view_source.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/cluster/node_session.h"

namespace tarn {
namespace {

/// Revisions only rise, unless etcd is restored or rebuilt from a member that lagged.
bool HasGoneBack(const ClusterView& view, const ClusterView& before) {
  for (const auto list : {&ClusterView::buckets, &ClusterView::tiering}) {
    for (const Placement& placement : (view.*list).All()) {
      const Placement* earlier = (before.*list).Find(placement.id());
      if (earlier != nullptr && placement.revision < earlier->revision) return true;
    }
  }
  return view.version < before.version || view.changed < before.changed;
}

}  // namespace

void ViewSource::Start(std::function<void()> on_news) {
  watch_ =
      etcd_.Follow(etcd_key::kWatched, [this, wake = std::move(on_news)](EtcdStore::News news) {
        MutexLock lock(mutex_);
        if (news.follows_gap) {
          news_ = std::move(news);
        } else {
          std::ranges::move(news.changes, std::back_inserter(news_.changes));
        }
        lock.unlock();
        wake();
      });
}

// Each transaction on these keys writes one of them, and only members go without a transaction.
Result<bool> ViewSource::IsCurrent() {
  ARROW_ASSIGN_OR_RAISE(const auto members, etcd_.List(etcd_key::kNodes));
  ARROW_ASSIGN_OR_RAISE(const auto changed, etcd_.Get(etcd_key::kChanged));
  return members.size() == view_->members.size() && changed && changed->revision == view_->changed;
}

Result<ViewSource::Next> ViewSource::Read() {
  MutexLock lock(mutex_);
  const EtcdStore::News news = std::exchange(news_, {});
  lock.unlock();
  bool is_sound = std::exchange(is_sound_, false);
  const bool is_silent =
      news.changes.empty() && UptimeMs() - heard_ms_ > kCheckInterval.count() * 3 / 4;
  if (is_silent || !news.changes.empty()) heard_ms_ = UptimeMs();
  if (is_sound && (news.follows_gap || is_silent))
    ARROW_RETURN_NOT_OK(IsCurrent().Value(&is_sound));

  Next next;
  if (!is_sound) {
    ARROW_ASSIGN_OR_RAISE(ClusterView loaded, ClusterView::Load(etcd_));
    if (HasGoneBack(loaded, *view_)) return Error(Code::kFenced, "etcd has gone back in time");
    view_ = std::make_shared<const ClusterView>(std::move(loaded));
  } else if (std::set<std::string>& keys = next.catalog_keys.emplace(); !news.changes.empty()) {
    const auto view = std::make_shared<ClusterView>(*view_);
    for (const auto& [change, revision] : news.changes) {
      // A view that was read whole may be ahead of the watch.
      if (revision <= view_->changed) continue;
      ARROW_RETURN_NOT_OK(view->Apply(change, revision));
      if (change.key != etcd_key::kVersion) continue;
      for (std::string& key : SplitList(change.value.value_or(""), '\n'))
        keys.insert(std::move(key));
    }
    view_ = view;
  }
  is_sound_ = true;
  next.view = view_;
  return next;
}

}  // namespace tarn
