#include "agent/backends/kubernetes/watch_cache.hpp"

#include <fmt/core.h>

#include <ranges>

#include "core/net/curl.hpp"
#include "core/net/loop.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::agent {
namespace {

constexpr int page_size = 500;
// A watch is renewed this often, so that one which has silently broken is noticed.
constexpr Seconds watch_length{120};
constexpr Millis first_pause{250};
constexpr Millis longest_pause{8000};

std::string key_of(const Json& object) {
  const Json& metadata = object.at("metadata");
  return metadata.value("namespace", "") + '/' + metadata.at("name").get<std::string>();
}

}  // namespace

WatchCacheBase::WatchCacheBase(ApiClient& api, std::string path, std::function<Entry(const Json&)> reader,
                               Seconds keeps_deleted)
    : api_(api),
      path_(std::move(path)),
      reader_(std::move(reader)),
      keeps_deleted_(keeps_deleted),
      thread_(std::bind_front(&WatchCacheBase::run, this)) {}

void WatchCacheBase::visit(const std::stop_token& stop,
                           const std::function<void(const Entries&)>& visitor) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, api_.timeout(), [this] { return entries_ || error_; });
  if (error_ || !entries_)
    throw SiteError(error_.value_or("the agent is still listing " + path_), SiteError::Kind::unanswered);
  visitor(*entries_);
}

void WatchCacheBase::await_entries(const std::stop_token& stop,
                                   const std::function<bool(const Entries&)>& is_wanted) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, api_.timeout(), [&] { return error_ || (entries_ && is_wanted(*entries_)); });
}

std::vector<WatchCacheBase::Entry> WatchCacheBase::deleted_entries() const {
  const std::scoped_lock lock(mutex_);
  const auto entries = std::views::values(deleted_);
  return {entries.begin(), entries.end()};
}

// A watch that breaks is no error yet, since load balancers cut them. The next try tells.
void WatchCacheBase::run(const std::stop_token& stop) {
  Millis pause = first_pause;
  bool has_just_failed = false;
  do {
    const auto began = std::chrono::steady_clock::now();
    try {
      if (version_.empty()) list(stop);
      watch(stop);
    } catch (const std::exception& error) {
      const auto* answered = dynamic_cast<const ApiError*>(&error);
      const bool has_expired = answered != nullptr && answered->status == ApiError::expired;
      // A server that has been restored from a backup refuses a version that it has yet to reach.
      const bool is_from_the_future =
          std::string_view(error.what()).find("Too large resource version") != std::string_view::npos;
      if (!has_expired && (std::exchange(has_just_failed, true) || version_.empty())) set_error(error.what());
      if (has_expired || is_from_the_future) version_.clear();
    }
    const bool has_lasted = std::chrono::steady_clock::now() > began + longest_pause + api_.timeout();
    has_just_failed &= !has_lasted;
    pause = has_lasted ? first_pause : std::min(2 * pause, longest_pause);
  } while (stream::pause_for(pause, stop));
}

// All the pages are of one version. If that expires on the way, the listing begins again.
void WatchCacheBase::list(const std::stop_token& stop) {
  Entries listed;
  Json metadata = Json::object();
  do {
    const Json page = api_.call("GET",
                                path_with(fmt::format("limit={}&continue={}", page_size,
                                                      net::percent_encoded(metadata.value("continue", "")))),
                                stop);
    for (const Json& item : page.at("items")) listed[key_of(item)] = reader_(item);
    metadata = page.at("metadata");
  } while (!metadata.value("continue", "").empty());
  version_ = metadata.at("resourceVersion");
  {
    const std::scoped_lock lock(mutex_);
    entries_ = std::move(listed);
  }
  set_error(std::nullopt);
}

void WatchCacheBase::watch(const std::stop_token& stop) {
  const std::string query =
      fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                  watch_length.count(), net::percent_encoded(version_));
  api_.watch(
      path_with(query), watch_length, stop, [this] { set_error(std::nullopt); },
      [this](const Json& event) { take_event(event); });
}

void WatchCacheBase::take_event(const Json& event) {
  const std::string type = event.at("type");
  const Json& object = event.at("object");
  if (type == "ERROR") throw ApiError(object.value("code", 500), object);
  if (type != "BOOKMARK") {
    Entry entry = reader_(object);
    const Instant now = net::wall_clock();
    const std::scoped_lock lock(mutex_);
    if (type == "DELETED") {
      entries_->erase(key_of(object));
      deleted_.emplace_back(now, std::move(entry));
    } else {
      (*entries_)[key_of(object)] = std::move(entry);
    }
    while (!deleted_.empty() && deleted_.front().first + keeps_deleted_ <= now) deleted_.pop_front();
  }
  version_ = object.at("metadata").at("resourceVersion");
  changed_.notify_all();
}

void WatchCacheBase::set_error(std::optional<std::string> error) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  changed_.notify_all();
}

std::string WatchCacheBase::path_with(const std::string& query) const {
  return path_ + (path_.find('?') == std::string::npos ? '?' : '&') + query;
}

}  // namespace tutti::agent
