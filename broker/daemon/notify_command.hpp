// Runs the administrator's `[notify] command` for each notification, on other threads than the broker's.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "broker/engine/notification.hpp"
#include "core/net/worker.hpp"

namespace tutti::broker {

struct NotifySettings {
  std::vector<std::string> command;  // empty if there is none
  Millis timeout = Seconds{30};
};

class NotifyCommand {
 public:
  using OnDone = std::function<void(std::int64_t id, const std::optional<std::string>& failure)>;

  NotifyCommand(net::EventLoop& loop, OnDone on_done) : loop_(loop), on_done_(std::move(on_done)) {}
  NotifyCommand(const NotifyCommand&) = delete;
  // Kills the commands that are running. Their notifications are still stored.
  ~NotifyCommand() { stop_.request_stop(); }

  void deliver(const NotifySettings& settings, const Notification& notification);

 private:
  net::EventLoop& loop_;
  OnDone on_done_;
  std::stop_source stop_;
  std::deque<net::Worker> workers_;
  std::vector<net::Worker*> idle_;
};

}  // namespace tutti::broker
