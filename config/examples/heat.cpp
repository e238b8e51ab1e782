// Two halves of a rod, one hot and one cold, each simulated on its own cluster. Every step they swap the
// temperature at the joint. They find each other through the variables that Tutti sets.
//
// Build it on each cluster with `c++ -std=c++20 -o heat heat.cpp`, and submit coupled.yaml.
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string_view>
#include <vector>

namespace {

[[noreturn]] void die(const char* what) {
  std::fprintf(stderr, "heat: %s\n", what);
  std::exit(1);
}

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  if (!value) die("run this as a part of a Tutti job");
  return value;
}

// Both parts start within milliseconds of each other, so the cold one need only retry briefly.
int meet(bool listens) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* place = nullptr;
  if (getaddrinfo(variable("TUTTI_ADDR_HOT"), variable("TUTTI_PORT"), &wanted, &place) != 0)
    die("no address for the part hot");
  int joint = -1;
  for (int tries = 0; tries < 100 && joint < 0; ++tries) {
    const int own = socket(place->ai_family, SOCK_STREAM, 0);
    const int on = 1;
    setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (listens && bind(own, place->ai_addr, place->ai_addrlen) == 0 && listen(own, 1) == 0)
      joint = accept(own, nullptr, nullptr);
    if (!listens && connect(own, place->ai_addr, place->ai_addrlen) == 0) joint = dup(own);
    close(own);
    if (joint < 0) usleep(100'000);
  }
  freeaddrinfo(place);
  if (joint < 0) die("cannot reach the other part");
  return joint;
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

int main() {
  const bool hot = std::string_view(variable("TUTTI_PART")) == "hot";
  const int joint = meet(hot);
  std::vector<double> rod(4, hot ? 100.0 : 0.0);  // the first cell is at the joint
  for (int step = 0; step < 400; ++step) {
    const double beyond = exchange(joint, rod.front());
    const auto old = rod;
    for (std::size_t at = 0; at < rod.size(); ++at) {
      const double inner = at == 0 ? beyond : old[at - 1];
      const double outer = at + 1 == rod.size() ? old[at] : old[at + 1];
      rod[at] += 0.25 * (inner - 2 * old[at] + outer);
    }
  }
  std::printf("mean temperature %.1f\n",
              std::accumulate(rod.begin(), rod.end(), 0.0) / static_cast<double>(rod.size()));
}
