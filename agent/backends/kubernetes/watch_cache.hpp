// Keeps a copy of all the objects of one kind, as an informer of client-go does: it lists them page by page,
// and then watches for changes. The cluster is listed again only if the watch has fallen too far behind.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "agent/backends/kubernetes/api_client.hpp"

namespace tutti::agent {

class WatchCacheBase {
 public:
  WatchCacheBase(const WatchCacheBase&) = delete;

 protected:
  using Entry = std::shared_ptr<const void>;
  using Entries = std::map<std::string, Entry>;  // by "NAMESPACE/NAME"

  // `path` may have a query. `reader` keeps what is needed of an object, and may throw for one that it cannot
  // read.
  WatchCacheBase(ApiClient& api, std::string path, std::function<Entry(const Json&)> reader,
                 Seconds keeps_deleted);
  ~WatchCacheBase() = default;

  // Waits for the first listing. Throws SiteError while the copy cannot be kept up to date.
  void visit(const std::stop_token& stop, const std::function<void(const Entries&)>& visitor) const;
  void await_entries(const std::stop_token& stop, const std::function<bool(const Entries&)>& is_wanted) const;
  [[nodiscard]] std::vector<Entry> deleted_entries() const;

 private:
  void run(const std::stop_token& stop);
  void list(const std::stop_token& stop);
  void watch(const std::stop_token& stop);
  void take_event(const Json& event);
  void set_error(std::optional<std::string> error);
  [[nodiscard]] std::string path_with(const std::string& query) const;

  ApiClient& api_;
  std::string path_;
  std::function<Entry(const Json&)> reader_;
  Seconds keeps_deleted_;
  std::string version_;  // empty if the objects must be listed

  mutable std::mutex mutex_;  // guards the next four
  mutable std::condition_variable_any changed_;
  std::optional<Entries> entries_;
  std::deque<std::pair<Instant, Entry>> deleted_;
  std::optional<std::string> error_;

  std::jthread thread_;
};

// An Object is made from its JSON. Any thread may use this.
template <class Object>
class WatchCache final : public WatchCacheBase {
 public:
  // An object that is deleted stays in deleted() for at least `keeps_deleted`.
  WatchCache(ApiClient& api, std::string path, Seconds keeps_deleted = Seconds{0})
      : WatchCacheBase(
            api, std::move(path), [](const Json& json) { return std::make_shared<const Object>(json); },
            keeps_deleted) {}

  // In order of namespace and name.
  [[nodiscard]] std::vector<std::shared_ptr<const Object>> read(const std::stop_token& stop) const {
    std::vector<std::shared_ptr<const Object>> objects;
    visit(stop, [&](const Entries& entries) {
      objects.reserve(entries.size());
      for (const auto& [key, entry] : entries)
        objects.push_back(std::static_pointer_cast<const Object>(entry));
    });
    return objects;
  }

  // In the order in which they went, each as it was last.
  [[nodiscard]] std::vector<std::shared_ptr<const Object>> deleted() const {
    std::vector<std::shared_ptr<const Object>> objects;
    for (const Entry& entry : deleted_entries())
      objects.push_back(std::static_pointer_cast<const Object>(entry));
    return objects;
  }

  // Waits a little for the agent's own change to come back. The object is null if there is none.
  void await(const std::string& key, const std::stop_token& stop,
             const std::function<bool(const Object*)>& is_wanted) const {
    await_entries(stop, [&](const Entries& entries) {
      const auto found = entries.find(key);
      return is_wanted(found == entries.end() ? nullptr : static_cast<const Object*>(found->second.get()));
    });
  }
};

}  // namespace tutti::agent
