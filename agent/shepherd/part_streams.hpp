// A running part's streams: its connections to its job's services, and the calls that it answers for its own
// services, `tutti exec`, `tutti forward` and `tutti run --stdin`. They are served on threads of their own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/shepherd/agent_link.hpp"
#include "agent/shepherd/command_session.hpp"
#include "agent/shepherd/connection_guard.hpp"
#include "agent/shepherd/messages.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::agent {

class PartStreams {
 public:
  // Opens a port for each of the job's services, and adds the variables that name them to `command`, as well
  // as its input if that comes from the user. `tutti exec` then runs commands like that one. Throws
  // std::system_error.
  PartStreams(const LaunchSpec& spec, const StartSignal& start_signal, AgentLink agent,
              SideProcesses& processes, Invocation& command);

  // Call this once the command has been started.
  void begin();

  // Listens for the broker's calls from now on.
  void listen();
  [[nodiscard]] bool is_listening() const { return is_listening_; }

  // Commands that start from now on are told of this end.
  void set_end(Time end) { end_ = end; }

  // What has gone wrong since the last call, for the part's log. Each problem is told once.
  std::vector<std::string> take_problems();

  // Waits a little for what the part's processes sent last to be passed on.
  void flush();

 private:
  class Sending;

  void open_service(const Service& service, const std::string& host, Invocation& command);
  void open_direct_route(const std::string& address);
  void carry_connection(stream::Stream& client, const Service& service, const std::stop_token& stop);
  stream::Stream reach(const Service& service, const std::stop_token& stop);
  std::optional<stream::Stream> reach_directly(const Service& service, const std::stop_token& stop);
  void take_calls(const std::stop_token& stop);
  void answer(stream::Stream& caller, const stream::ToPart& wanted, const std::stop_token& stop);
  void answer_port(stream::Stream& caller, int port, Millis patience, const std::stop_token& stop);
  void answer_input(stream::Stream& caller);
  [[nodiscard]] int port_of(const std::string& service) const;
  void note_problem(const std::string& text);

  AgentLink agent_;
  std::vector<Service> services_;
  SideProcesses& processes_;
  ConnectionGuard guard_;
  Invocation like_;
  std::optional<stream::DirectRoute> own_route_;
  Descriptor input_reader_;
  std::atomic<Time> end_;
  bool takes_input_ = false;
  bool is_first_node_ = true;  // which has the part's services, and answers its calls
  bool is_listening_ = false;

  std::mutex input_mutex_;  // held by the stream that feeds `input_`
  CommandInput input_;

  std::mutex mutex_;  // guards the rest
  stream::Stream* feeder_ = nullptr;
  std::map<std::string, std::optional<stream::DirectRoute>> routes_;  // by part; none if it must be relayed
  std::set<std::string> told_;
  std::vector<std::string> problems_;
  int sending_ = 0;
  std::condition_variable sent_;
  stream::StreamThreads threads_;
};

}  // namespace tutti::agent
