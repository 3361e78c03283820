#include "tarn/server/http_connections.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tarn/base/logging.h"

namespace tarn {

void HttpConnections::Join() {
  ShutDownAll();
  for (Place& place : places_) place.thread.join();
  places_.clear();
}

void HttpConnections::Reap() {
  places_.remove_if([](Place& place) {
    if (place.socket < 0) place.thread.join();
    return place.socket < 0;
  });
}

void HttpConnections::Add(int socket, std::function<void()> serve) {
  // Time enough for a client that has just connected to send its request.
  constexpr std::chrono::seconds kGrace(1);
  std::unique_lock lock(mutex_);
  for (Reap(); places_.size() >= kMost; Reap()) {
    const auto since = [](const Place& place) { return place.waiting_since.value_or(Time::max()); };
    Place& oldest = *std::ranges::min_element(places_, {}, since);
    if (since(oldest) < std::chrono::steady_clock::now() - kGrace) {
      ::shutdown(oldest.socket, SHUT_RDWR);
      oldest.waiting_since.reset();
    }
    freed_.wait_for(lock, std::chrono::milliseconds(100));
  }
  Place& place = places_.emplace_back(socket, std::chrono::steady_clock::now());
  try {
    place.thread = std::thread([this, &place, serve = std::move(serve)] {
      pthread_setname_np(pthread_self(), "http");
      serve();
      const std::scoped_lock done(mutex_);
      ::shutdown(place.socket, SHUT_RDWR);
      ::close(std::exchange(place.socket, -1));
      freed_.notify_all();
    });
    place.id = place.thread.get_id();
  } catch (const std::system_error& error) {
    LogWarning("no thread for an HTTP connection: {}", error.what());
    ::close(socket);
    places_.pop_back();
  }
}

void HttpConnections::SetAnswering(bool answering) {
  const std::scoped_lock lock(mutex_);
  for (Place& place : places_) {
    if (place.id != std::this_thread::get_id()) continue;
    place.waiting_since =
        answering ? std::nullopt : std::optional(std::chrono::steady_clock::now());
  }
}

void HttpConnections::ShutDownAll() {
  const std::scoped_lock lock(mutex_);
  for (const Place& place : places_) {
    if (place.socket >= 0) ::shutdown(place.socket, SHUT_RDWR);
  }
}

}  // namespace tarn
