#include "tests/federation/network.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <list>

#include "tests/federation/federation.hpp"

namespace tutti::test {
namespace {

Descriptor tcp_socket(const char* host, int port, int (*attach)(int, const sockaddr*, socklen_t)) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(host)}};
  return attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? std::move(socket)
             : Descriptor{};
}

// One direction of a connection.
struct DelayedFlow {
  // Forwards the bytes whose delay is over. Returns false once the sender has gone.
  bool advance(const Descriptor& from, const Descriptor& to, Millis delay) {
    const auto now = std::chrono::steady_clock::now();
    std::array<char, 65536> block;
    const auto count = recv(from.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count > 0) in_flight.emplace_back(now + delay, std::string(block.data(), count));
    for (; !in_flight.empty() && in_flight.front().first <= now; in_flight.pop_front()) {
      send(to.get(), in_flight.front().second.data(), in_flight.front().second.size(), MSG_NOSIGNAL);
    }
    return count > 0 || (count < 0 && errno == EAGAIN);
  }

  std::deque<std::pair<std::chrono::steady_clock::time_point, std::string>> in_flight;
};

struct RelayedConnection {
  Descriptor outer;
  Descriptor inner;
  DelayedFlow in;
  DelayedFlow out;
};

void relay(const std::stop_token& stop, const Descriptor& listener, int port, Millis delay) {
  std::list<RelayedConnection> connections;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(Millis{2})) {
    if (Descriptor outer{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      connections.push_back({std::move(outer), tcp_socket("127.0.0.1", port, connect)});
    }
    connections.remove_if([&](auto& each) {
      return !each.in.advance(each.outer, each.inner, delay) ||
             !each.out.advance(each.inner, each.outer, delay);
    });
  }
}

}  // namespace

TwoHosts::TwoHosts() {
  near_.connect("cable", far_);
  near_.configure(fmt::format("address add {}/24 dev cable", near_address));
  far_.configure("address add 10.0.0.2/24 dev to-cable");
}

void TwoHosts::on_far_host(const std::function<void()>& action) const {
  const auto there = far_.visit();
  action();
}

void TwoHosts::set_cable(bool plugged) const {
  near_.configure(plugged ? "link set cable up" : "link set cable down");
}

LocalNetwork::LocalNetwork(const std::vector<std::string>& names) {
  const Host& centre = hosts_.at(hub);
  for (const std::string& name : names) hosts_[name];
  centre.configure(
      fmt::format("link add name to-hub up type bridge\naddress add {}/24 dev to-hub", address_of(hub)));
  for (const std::string& name : names) {
    centre.connect(name, hosts_.at(name));
    centre.configure(fmt::format("link set {} master to-hub", name));
    hosts_.at(name).configure(fmt::format("address add {}/24 dev to-{}", address_of(name), name));
  }
}

std::string LocalNetwork::address_of(const std::string& name) const {
  return fmt::format("10.0.0.{}", std::distance(hosts_.begin(), hosts_.find(name)) + 1);
}

// Each sends the other's packets to a hardware address that nobody has.
void LocalNetwork::set_partitioned(const std::string& first, const std::string& second,
                                   bool is_partitioned) const {
  for (const auto& [from, to] : {std::pair{first, second}, {second, first}}) {
    const std::string entry = fmt::format("{} dev to-{}", address_of(to), from);
    hosts_.at(from).configure(fmt::format("neighbour replace {} lladdr 02:00:00:00:00:99 nud permanent{}",
                                          entry, is_partitioned ? "" : "\nneighbour delete " + entry));
  }
}

SlowRelay::SlowRelay(int port, Millis delay) {
  auto listener = tcp_socket(TwoHosts::near_address, port, bind);
  if (listen(listener.get(), 8) != 0 || fcntl(listener.get(), F_SETFL, O_NONBLOCK) != 0) throw_errno("relay");
  thread_ = std::jthread(relay, std::move(listener), port, delay);
}

}  // namespace tutti::test
