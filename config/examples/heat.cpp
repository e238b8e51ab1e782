// Two halves of a rod, one hot and one cold, each simulated on its own cluster. Every step they swap the
// temperature at the joint. coupled.yaml runs them as `heat hot PORT` and `heat cold HOST:PORT`.
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace {

[[noreturn]] void die(const char* what) {
  std::fprintf(stderr, "heat: %s\n", what);
  std::exit(1);
}

// The cold half need not retry: Tutti holds its connection until the hot one listens.
int meet(bool listens, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string host = listens ? "127.0.0.1" : address.substr(0, colon);
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* place = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &wanted, &place) != 0)
    die("that is no address");
  const int own = socket(place->ai_family, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  int joint = -1;
  if (listens && bind(own, place->ai_addr, place->ai_addrlen) == 0 && listen(own, 1) == 0)
    joint = accept(own, nullptr, nullptr);
  if (!listens && connect(own, place->ai_addr, place->ai_addrlen) == 0) joint = own;
  freeaddrinfo(place);
  if (joint < 0) die("cannot meet the other half");
  return joint;
}

std::map<std::string, double> read_settings() {
  std::map<std::string, double> settings;
  std::ifstream file("rod.txt");
  for (std::string name; file >> name;) file >> settings[name];
  if (settings["steps"] == 0) die("rod.txt is missing");
  return settings;
}

double exchange(int joint, double mine) {
  double theirs = 0;
  if (send(joint, &mine, sizeof mine, 0) != sizeof mine ||
      recv(joint, &theirs, sizeof theirs, MSG_WAITALL) != sizeof theirs) {
    die("the other part has gone");
  }
  return theirs;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) die("usage: heat hot PORT, or heat cold HOST:PORT");
  const std::string half = argv[1];
  auto settings = read_settings();
  const int joint = meet(half == "hot", argv[2]);
  std::vector<double> rod(4, settings[half]);  // the first cell is at the joint
  for (int step = 0; step < settings["steps"]; ++step) {
    const double beyond = exchange(joint, rod.front());
    const auto old = rod;
    for (std::size_t at = 0; at < rod.size(); ++at) {
      const double inner = at == 0 ? beyond : old[at - 1];
      const double outer = at + 1 == rod.size() ? old[at] : old[at + 1];
      rod[at] += 0.25 * (inner - 2 * old[at] + outer);
    }
  }
  const double mean = std::accumulate(rod.begin(), rod.end(), 0.0) / static_cast<double>(rod.size());
  std::ofstream("temperature.txt") << mean << '\n';
  std::printf("mean temperature %.1f\n", mean);
}
