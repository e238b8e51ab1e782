// Holds users' requests until the broker serves them, and its replies until it encodes them. Each user's stay
// in order, and the user who has had the least of the broker's time goes next. So a user who sends many
// requests, or costly ones, mostly waits behind their own.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "core/protocol/client.hpp"

namespace tutti::broker {

struct QueuedRequest {
  std::string key;    // the user's public key
  std::string route;  // the connection that the reply goes to
  std::string bytes;  // not yet decoded
};

struct QueuedReply {
  std::string key;
  std::string route;
  client::Reply reply;
};

class RequestQueue {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // Both limits apply to each user separately.
  static constexpr std::size_t max_requests = 4096;
  static constexpr std::size_t max_bytes = std::size_t{32} << 20;

  // Returns false, and drops the request, if its user is already at a limit.
  [[nodiscard]] bool push(QueuedRequest queued);
  void push_reply(QueuedReply queued);

  // A user's requests wait while the user has replies queued, so that those cannot pile up.
  std::optional<QueuedRequest> pop();
  std::optional<QueuedReply> pop_reply();

  // Whether pop() or pop_reply() would return anything.
  [[nodiscard]] bool has_work() const;

  // Counts time that the broker has spent on this user.
  void charge(const std::string& key, Duration spent) { user_of(key).spent += spent; }

  // A paused user's requests stay in the queue.
  void set_paused(const std::string& key, bool paused) { user_of(key).paused = paused; }

 private:
  struct User {
    std::deque<QueuedRequest> requests;
    std::deque<QueuedReply> replies;
    std::size_t bytes = 0;
    Duration spent{};
    bool paused = false;

    [[nodiscard]] bool has_reply() const { return !replies.empty(); }
    [[nodiscard]] bool can_be_served() const { return !requests.empty() && replies.empty() && !paused; }
    [[nodiscard]] bool is_idle() const { return requests.empty() && replies.empty() && !paused; }
  };

  User& user_of(const std::string& key);
  User* next_user(bool (User::*is_ready)() const);
  void forget_idle_users();

  std::map<std::string, User> users_;
  Duration least_spent_{};  // among the users who are waiting; a newcomer starts level with them
};

}  // namespace tutti::broker
