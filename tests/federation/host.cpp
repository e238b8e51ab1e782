#include "tests/federation/host.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "tests/federation/federation.hpp"

namespace tutti::test {
namespace {

constexpr int largest_packet = 65'000;

Descriptor present_namespace(const std::string& kind) {
  return open_file("/proc/thread-self/ns/" + kind, O_RDONLY);
}

bool enter_namespaces(const Descriptor& network, const Descriptor& mounts) {
  return ::unshare(CLONE_FS) == 0 && ::setns(network.get(), CLONE_NEWNET) == 0 &&
         ::setns(mounts.get(), CLONE_NEWNS) == 0;
}

Descriptor open_tunnel(const Host& host, const std::string& address, const std::string& peer) {
  const auto there = host.visit();
  Descriptor tunnel = open_file("/dev/net/tun", O_RDWR | O_NONBLOCK);
  ifreq request{};
  std::string_view("slow").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  if (::ioctl(tunnel.get(), TUNSETIFF, &request) != 0) throw_errno("cannot make a tunnel");
  host.configure(fmt::format("address add {} peer {} dev slow\nlink set slow up mtu {} txqueuelen 10000",
                             address, peer, largest_packet));
  return tunnel;
}

void pass_packets_on(const std::stop_token& stop, int from, int to, Millis delay) {
  using Clock = std::chrono::steady_clock;
  std::deque<std::pair<Clock::time_point, std::string>> in_flight;
  std::array<char, largest_packet> packet;
  for (pollfd watched{from, POLLIN, 0}; !stop.stop_requested(); ::poll(&watched, 1, 1)) {
    for (ssize_t size = 0; (size = ::read(from, packet.data(), packet.size())) > 0;)
      in_flight.emplace_back(Clock::now() + delay, std::string(packet.data(), size));
    for (; !in_flight.empty() && in_flight.front().first <= Clock::now(); in_flight.pop_front())
      write_all(to, in_flight.front().second);
  }
}

}  // namespace

std::optional<std::string> Host::skip_reason() {
  const auto tried = execute({"unshare", "--net", "--mount", "sh", "-c",
                              "ip link add name one type veth && ip link add name two type bridge"});
  return tried.exit_code == 0 ? std::nullopt : std::optional{"making namespaces with links needs root"};
}

// A thread makes the namespaces, so that this one stays where it is.
Host::Host(const std::filesystem::path& own_disk) {
  std::jthread([&] {
    if (::unshare(CLONE_NEWNET | CLONE_NEWNS) != 0 ||
        ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
      return;
    if (!own_disk.empty() && ::mount("disk", own_disk.c_str(), "tmpfs", 0, "mode=755") != 0) return;
    network_ = present_namespace("net");
    mounts_ = present_namespace("mnt");
  }).join();
  if (!mounts_) throw std::runtime_error("cannot make a host");
  configure("link set lo up");
}

Host::Visit::Visit(const Host& host) : network_(present_namespace("net")), mounts_(present_namespace("mnt")) {
  if (!enter_namespaces(host.network_, host.mounts_)) throw_errno("cannot enter a host");
}

Host::Visit::~Visit() { enter_namespaces(network_, mounts_); }

void Host::configure(const std::string& commands) const {
  const auto there = visit();
  const auto finished = ChildProcess({.argv = {"ip", "-batch", "-"}, .env = test_environment()})
                            .finish(commands + "\n", {Seconds{30}});
  if (finished.exit_code != 0) throw std::runtime_error("ip: " + finished.errors);
}

void Host::connect(const std::string& name, const Host& other) const {
  configure(fmt::format("link add name {0} up type veth peer name to-{0} netns /proc/{1}/fd/{2}", name,
                        ::getpid(), other.network_.get()));
  other.configure(fmt::format("link set to-{} up", name));
}

SlowLink::SlowLink(const Host& first, const std::string& first_address, const Host& second,
                   const std::string& second_address, Millis each_way)
    : first_(open_tunnel(first, first_address, second_address)),
      second_(open_tunnel(second, second_address, first_address)),
      there_(pass_packets_on, first_.get(), second_.get(), each_way),
      back_(pass_packets_on, second_.get(), first_.get(), each_way) {}

}  // namespace tutti::test
