// Asks the broker from another thread of its own process. The requests join the same queue as those from the
// network, with the same limits and checks.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/requests/requester.hpp"

namespace tutti::api {

// Queues an encoded request of the user with that key. An empty key stands for a visitor, who may only look.
// `on_reply` is called once, on the broker's thread, unless the broker stops first. Any thread may call this.
using PostRequest = std::function<void(std::string key, std::string request,
                                       std::function<void(client::ReplyBody)> on_reply)>;

class LocalRequester : public client::Requester {
 public:
  LocalRequester(const PostRequest& post, std::string key, std::stop_token stop,
                 Seconds timeout = Seconds{30})
      : post_(post), key_(std::move(key)), stop_(std::move(stop)), timeout_(timeout) {}

  void exchange_all(std::vector<client::RequestBody> requests, const OnReply& on_reply) override;
  void notify(std::string_view notice) override { notices_.emplace_back(notice); }

  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

 private:
  std::vector<client::ReplyBody> exchange_together(const std::vector<std::string>& requests);

  const PostRequest& post_;
  std::string key_;
  std::stop_token stop_;
  Seconds timeout_;
  std::vector<std::string> notices_;
};

}  // namespace tutti::api
