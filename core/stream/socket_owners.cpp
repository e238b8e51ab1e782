#include "core/stream/socket_owners.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <functional>
#include <sstream>

#include "core/process/process_table.hpp"

namespace tutti::stream {
namespace {

struct TcpSocket {
  HostAndPort local;
  HostAndPort remote;
  bool listens = false;
  uid_t uid = 0;
  std::uint64_t inode = 0;  // 0 once it is closed
};

// The kernel prints an address as 32-bit words in this host's byte order, such as 0100007F:1F90.
HostAndPort read_table_address(std::string_view text) {
  const auto hexadecimal = [](std::string_view digits) {
    std::uint32_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
    return number;
  };
  const std::size_t colon = text.find(':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t word = 0; word < std::min(colon / 8, words.size()); ++word)
    words[word] = hexadecimal(text.substr(8 * word, 8));
  std::array<char, INET6_ADDRSTRLEN> printed{};
  ::inet_ntop(colon == 8 ? AF_INET : AF_INET6, words.data(), printed.data(), printed.size());
  std::string_view host = printed.data();
  if (constexpr std::string_view mapped = "::ffff:"; host.starts_with(mapped))
    host.remove_prefix(mapped.size());
  return {std::string(host), static_cast<int>(hexadecimal(text.substr(colon + 1)))};
}

// Listeners come first in each table, so a search for one need not read the rest.
std::optional<TcpSocket> find_tcp_socket(bool listens,
                                         const std::function<bool(const TcpSocket&)>& is_wanted) {
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    std::string line;
    for (std::getline(table, line); std::getline(table, line);) {
      std::array<std::string, 7> fields;
      std::istringstream words(line);
      for (std::string& field : fields) words >> field;
      TcpSocket socket{read_table_address(fields[1]), read_table_address(fields[2]), fields[3] == "0A"};
      words >> socket.uid >> fields[0] >> socket.inode;
      if (listens && !socket.listens) break;
      if (listens == socket.listens && is_wanted(socket)) return socket;
    }
  }
  return std::nullopt;
}

bool has_other_people() {
  constexpr uid_t first_person = 1000;
  return std::ranges::any_of(list_processes(), [](const ProcessEntry& process) {
    const auto user = user_of(process.pid);
    return user && *user >= first_person && *user != ::getuid();
  });
}

}  // namespace

Owner owner_of_connection(const HostAndPort& from, const HostAndPort& to) {
  const auto socket =
      find_tcp_socket(false, [&](const TcpSocket& each) { return each.local == from && each.remote == to; });
  if (!socket) return Owner::not_on_this_host;
  const bool is_own = socket->inode == 0 ? !has_other_people() : socket->uid == ::getuid();
  return is_own ? Owner::this_account : Owner::another_account;
}

std::optional<Listener> own_listener_on(int port) {
  auto socket = find_tcp_socket(
      true, [&](const TcpSocket& each) { return each.local.port == port && each.uid == ::getuid(); });
  if (!socket) return std::nullopt;
  if (socket->local.host == "0.0.0.0") socket->local.host = "127.0.0.1";
  if (socket->local.host == "::") socket->local.host = "::1";
  return Listener{socket->local, socket->inode};
}

}  // namespace tutti::stream
