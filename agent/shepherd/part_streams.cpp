#include "agent/shepherd/part_streams.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/stream/sockets.hpp"
#include "core/stream/tls.hpp"

namespace tutti::agent {
namespace {

using stream::Refused;
using stream::Stream;

constexpr std::size_t most_threads = 640;
constexpr Seconds time_to_flush{10};
constexpr Seconds time_to_dial_directly{3};
constexpr Seconds time_for_a_server{10};  // after which the caller is told to call again
constexpr Seconds delay_worth_telling{30};

}  // namespace

// Counts a stream for flush(), until all that the part has sent on it has been passed on.
class PartStreams::Sending {
 public:
  explicit Sending(PartStreams& streams) : streams_(streams) {
    const std::scoped_lock lock(streams_.mutex_);
    ++streams_.sending_;
  }
  Sending(const Sending&) = delete;
  ~Sending() { finish(); }

  void finish() {
    const std::scoped_lock lock(streams_.mutex_);
    if (!std::exchange(is_finished_, true)) --streams_.sending_;
    streams_.sent_.notify_all();
  }

 private:
  PartStreams& streams_;
  bool is_finished_ = false;
};

PartStreams::PartStreams(const LaunchSpec& spec, const StartSignal& start_signal, AgentLink agent,
                         SideProcesses& processes, Invocation& command)
    : agent_(std::move(agent)),
      services_(start_signal.services),
      processes_(processes),
      guard_(spec, processes),
      end_(start_signal.end),
      takes_input_(spec.takes_input),
      is_first_node_(spec.node_index == 0),
      threads_(most_threads) {
  const bool has_other_nodes = !spec.launcher.run_shepherds.empty() && command.env["TUTTI_NNODES"] != "1";
  const std::string host =
      has_other_nodes && !services_.empty() ? stream::own_address_towards(agent_.url()) : "127.0.0.1";
  for (const Service& service : services_) open_service(service, host, command);
  if (is_first_node_ && !start_signal.direct_address.empty()) open_direct_route(start_signal.direct_address);
  like_ = command;
  if (!takes_input_) return;
  Pipe input;
  input_.writer = std::move(input.writer);
  input_reader_ = std::move(input.reader);
  command.input = input_reader_.get();
}

void PartStreams::begin() {
  input_reader_ = {};
  if (takes_input_ || std::ranges::count(services_, agent_.part.part, &Service::part) > 0) listen();
}

void PartStreams::open_service(const Service& service, const std::string& host, Invocation& command) {
  Descriptor listener = stream::listen_on(stream::HostAndPort{host, 0}.url());
  command.env[service.variable] = stream::own_address(listener.get()).text();
  threads_.serve_all(std::move(listener), [this, &service](Stream client, const std::stop_token& stop) {
    try {
      carry_connection(client, service, stop);
    } catch (const std::runtime_error& error) {
      if (!stop.stop_requested())
        note_problem(fmt::format("a connection to {} failed: {}", service.variable, error.what()));
      client.abort();
    }
  });
}

// Without this port, connections are relayed.
void PartStreams::open_direct_route(const std::string& address) try {
  Descriptor listener = stream::listen_on(stream::HostAndPort{address, 0}.url());
  own_route_ = {stream::HostAndPort{address, stream::own_address(listener.get()).port}.url(),
                stream::random_key()};
  threads_.serve_all(std::move(listener), [this](Stream caller, const std::stop_token& stop) {
    caller.secure(stream::Tls::as_server([this](const std::string&) { return own_route_->key; }));
    stream::refuse_on_failure(caller, [&] {
      const auto opening = stream::receive_as<stream::Opening>(caller);
      const auto* wanted = std::get_if<stream::ToPart>(&opening.request);
      if (wanted == nullptr || !std::holds_alternative<stream::Connect>(wanted->request))
        throw Refused("only services are reached directly");
      answer(caller, *wanted, stop);
    });
  });
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
}

void PartStreams::carry_connection(Stream& client, const Service& service, const std::stop_token& stop) {
  Sending sending(*this);
  guard_.check(client.socket());
  std::optional<Stream> server;
  const auto began = std::chrono::steady_clock::now();
  const auto on_delay = [&](const std::string& why) {
    if (std::chrono::steady_clock::now() > began + delay_worth_telling)
      note_problem(fmt::format("a connection to {} is still waiting: {}", service.variable, why));
  };
  keep_trying([&] { server = reach(service, stop); }, on_delay, stop);
  if (server) stream::join_streams(client, *server, [&] { sending.finish(); });
}

Stream PartStreams::reach(const Service& service, const std::stop_token& stop) {
  if (is_first_node_ && service.part == agent_.part.part)
    return guard_.dial_own_server(service.port, time_for_a_server, stop);
  if (auto direct = reach_directly(service, stop)) return *std::move(direct);

  std::unique_lock lock(mutex_);
  const stream::Connect connect{service.name, routes_.contains(service.part)};
  lock.unlock();
  Stream relayed = agent_.open(stream::ToPart{agent_.part.job, service.part, connect}, stop);
  const stream::Message answer = stream::receive(relayed);
  if (std::holds_alternative<stream::Ready>(answer)) return relayed;
  lock.lock();
  routes_[service.part] = std::get<stream::DirectRoute>(answer);
  lock.unlock();
  return reach(service, stop);
}

// A route that fails is tried no more, and the relay serves instead.
std::optional<Stream> PartStreams::reach_directly(const Service& service, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto known = routes_.find(service.part);
  if (known == routes_.end() || !known->second) return std::nullopt;
  const stream::DirectRoute route = *known->second;
  lock.unlock();
  try {
    Stream direct = stream::dial(route.url, stop, time_to_dial_directly);
    direct.secure(stream::Tls::as_client({agent_.part.label(), route.key}));
    stream::send(direct, stream::Opening{.request = stream::ToPart{agent_.part.job, service.part,
                                                                   stream::Connect{service.name}}});
    stream::receive_as<stream::Ready>(direct);
    return direct;
  } catch (const stream::LinkError&) {
    lock.lock();
    known->second.reset();
    return std::nullopt;
  }
}

void PartStreams::listen() {
  if (std::exchange(is_listening_, true) || !is_first_node_) return;
  threads_.run([this](const std::stop_token& stop) {
    // A broker that refuses may have been restored from a backup, and know better later.
    do {
      try {
        keep_trying([&] { take_calls(stop); }, [](const std::string&) {}, stop);
      } catch (const Refused& refused) {
        note_problem(fmt::format("this part cannot be reached: {}", refused.what()));
      }
    } while (stream::pause_for(Seconds{5}, stop));
  });
}

void PartStreams::take_calls(const std::stop_token& stop) {
  Stream calls = agent_.open(stream::Listen{own_route_}, stop);
  stream::receive_as<stream::Ready>(calls);
  for (calls.set_timeout(forever);;) {
    threads_.run([this, call = stream::receive_as<stream::Call>(calls)](const std::stop_token& own_stop) {
      Stream caller = agent_.open(stream::Answer{call.id}, own_stop);
      stream::refuse_on_failure(caller, [&] { answer(caller, call.wanted, own_stop); });
    });
  }
}

void PartStreams::answer(Stream& caller, const stream::ToPart& wanted, const std::stop_token& stop) {
  if (const auto* connect = std::get_if<stream::Connect>(&wanted.request))
    return answer_port(caller, port_of(connect->service), time_for_a_server, stop);
  if (const auto* forward = std::get_if<stream::Forward>(&wanted.request))
    return answer_port(caller, forward->port, Seconds{1}, stop);
  if (std::holds_alternative<stream::FeedInput>(wanted.request)) return answer_input(caller);
  const Sending sending(*this);
  Invocation like = like_;
  like.env["TUTTI_END"] = std::to_string(end_.load().time_since_epoch().count());
  run_exec(caller, std::get<stream::Exec>(wanted.request), std::move(like), processes_);
}

void PartStreams::answer_port(Stream& caller, int port, Millis patience, const std::stop_token& stop) {
  if (port == 0) {
    stream::send(caller, stream::Ready{});
    return stream::close_after_peer(caller);
  }
  Stream server = guard_.dial_own_server(port, patience, stop);
  Sending sending(*this);
  stream::send(caller, stream::Ready{});
  stream::join_streams(server, caller, [&] { sending.finish(); });
}

// The user dials again when their stream fails, perhaps before this end has noticed.
void PartStreams::answer_input(Stream& caller) {
  if (!takes_input_) throw Refused("that part was not started with --stdin");
  const auto set_feeder = [this](Stream* expected, Stream* next) {
    const std::scoped_lock lock(mutex_);
    if (next != nullptr && feeder_ != nullptr) feeder_->abort();
    if (next != nullptr || feeder_ == expected) feeder_ = next;
  };
  set_feeder(nullptr, &caller);
  try {
    const std::scoped_lock feeding(input_mutex_);
    feed_input(caller, input_);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the user dials again
  }
  set_feeder(&caller, nullptr);
}

int PartStreams::port_of(const std::string& service) const {
  const auto found = std::ranges::find_if(
      services_, [&](const Service& each) { return each.part == agent_.part.part && each.name == service; });
  if (found == services_.end()) throw Refused("that part has no such service");
  return found->port;
}

void PartStreams::note_problem(const std::string& text) {
  constexpr std::size_t most_problems = 20;
  const std::scoped_lock lock(mutex_);
  if (told_.size() < most_problems && told_.insert(text).second) problems_.push_back(text);
}

std::vector<std::string> PartStreams::take_problems() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(problems_, {});
}

void PartStreams::flush() {
  // A connection that was made just before the end may not have been accepted yet.
  if (!services_.empty()) std::this_thread::sleep_for(Millis{20});
  std::unique_lock lock(mutex_);
  if (!sent_.wait_for(lock, time_to_flush, [this] { return sending_ == 0; }))
    problems_.emplace_back("some of what this part sent on a connection was never taken by the other side");
}

}  // namespace tutti::agent
