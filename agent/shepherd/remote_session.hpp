// Keeps one node's stream to its agent up, on a thread of its own, so that the shepherd never waits for the
// agent. What the agent has yet to get is kept, and sent again on the next connection.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "agent/shepherd/agent_link.hpp"
#include "agent/shepherd/log_writer.hpp"
#include "agent/shepherd/remote_messages.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

// Any thread may use this.
class RemoteSession final : public LogSink {
 public:
  RemoteSession(AgentLink agent, stream::ToAgent node);

  // Waits for the agent's first answer. Throws std::runtime_error if none comes, or if the part is gone.
  [[nodiscard]] LaunchSpec await_launch_spec() const;

  [[nodiscard]] NodeDirections directions() const;
  // Returns once the directions are as wanted, or after that long.
  void await(const std::function<bool(const NodeDirections&)>& is_wanted, Millis longest) const;
  // This can be read after each change of the directions.
  [[nodiscard]] int wake_pipe() const { return to_shepherd_.reader.get(); }
  void wake_shepherd() const;

  void update(const std::function<void(NodeReport&)>& change);

  void begin(std::int64_t /*attempt*/) override {}
  // While the agent is away, only the latest output is kept.
  void write(std::string_view bytes) override;
  void finish() override {}

 private:
  void run(const std::stop_token& stop);
  void converse(stream::Stream& stream);
  bool send_next(stream::Stream& stream);
  void take(const stream::Message& message);

  AgentLink agent_;
  stream::ToAgent node_;
  Pipe to_shepherd_;
  Pipe to_thread_;

  mutable std::mutex mutex_;  // guards all but the thread
  mutable std::condition_variable changed_;
  std::string last_error_;
  bool is_connected_ = false;
  std::optional<LaunchSpec> spec_;
  NodeDirections directions_;
  NodeReport report_;
  bool is_report_due_ = true;
  std::string log_;              // what the agent is not known to have
  std::int64_t log_offset_ = 0;  // how much it has before that
  std::size_t log_sent_ = 0;     // of `log_`, on this connection
  std::int64_t left_out_ = 0;    // bytes that there was no room for, since the last line that said so

  std::jthread thread_;
};

}  // namespace tutti::agent
