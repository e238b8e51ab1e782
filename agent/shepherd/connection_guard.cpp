#include "agent/shepherd/connection_guard.hpp"

#include <fmt/core.h>

#include "core/process/process_table.hpp"
#include "core/protocol/streams.hpp"
#include "core/stream/socket_owners.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::agent {
namespace {

constexpr std::string_view own_word = "tutti-owns-it";

}  // namespace

void ConnectionGuard::check(int socket) {
  const stream::HostAndPort from = stream::peer_address(socket);
  const stream::HostAndPort to = stream::own_address(socket);
  const stream::Owner owner = stream::owner_of_connection(from, to);
  if (owner == stream::Owner::this_account) return;
  if (owner == stream::Owner::another_account || from.host == to.host || from.port == 0)
    throw std::runtime_error("it was another account's, or was closed before its account could be told");

  // One at a time, since each question costs the site's scheduler a step, and the first may answer the rest.
  const std::scoped_lock lock(mutex_);
  if (own_hosts_.contains(from.host)) return;
  if (!is_from_own_node(from.text(), to.text()))
    throw std::runtime_error(fmt::format("it came from {}, and not from this part", from.host));
  if (!shares_nodes_) own_hosts_.insert(from.host);
}

// Asking the nodes needs no knowledge of their names or of which of their addresses they use.
bool ConnectionGuard::is_from_own_node(const std::string& from, const std::string& to) {
  if (run_shepherds_.empty()) return false;
  Pipe answers;
  Invocation question{.argv = run_shepherds_, .env = own_environment(), .output = answers.writer.get()};
  question.argv.insert(question.argv.end(), {"--owns", from, to});
  processes_.start(question);
  answers.writer = {};
  return read_up_to(answers.reader.get(), 65536).find(own_word) != std::string::npos;
}

stream::Stream ConnectionGuard::dial_own_server(int port, Millis patience, const std::stop_token& stop) {
  const auto until = std::chrono::steady_clock::now() + patience;
  for (Millis pause{5}; !stop.stop_requested(); stream::pause_for(pause, stop)) {
    const auto server = stream::own_listener_on(port);
    if (server && !is_another_jobs(server->inode)) return stream::dial(server->address.url(), stop);
    if (std::chrono::steady_clock::now() >= until) break;
    pause = std::min(2 * pause, Millis{100});
  }
  throw stream::Refused(
      fmt::format(
          "nothing of the job's listens on port {}; if its server cannot, another job may have that port",
          port),
      client::RefusalKind::busy);
}

// Two jobs of one account may share a node, and name the same port.
bool ConnectionGuard::is_another_jobs(std::uint64_t listener) {
  if (listener == last_own_listener_) return false;
  for (const ProcessEntry& process : list_processes()) {
    const auto job = variable_of(process.pid, "TUTTI_JOB_ID");
    if (job && *job != std::to_string(format_as(job_)) && has_socket(process.pid, listener)) return true;
  }
  last_own_listener_ = listener;
  return false;
}

void print_if_own_connection(const std::string& from, const std::string& to) {
  if (stream::owner_of_connection(stream::parse_host_and_port(from), stream::parse_host_and_port(to)) ==
      stream::Owner::this_account)
    fmt::print("{}\n", own_word);
}

}  // namespace tutti::agent
