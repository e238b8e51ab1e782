// Two brokers and a PostgreSQL with a synchronous replica, each on a host of its own. The agents and the
// users are on a fifth host, as is the calling thread. It needs root.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "tests/federation/network.hpp"
#include "tests/federation/postgres.hpp"

namespace tutti::test {

class StandbySite {
 public:
  // The hosts' names. Those of the brokers are also the daemons'.
  static constexpr std::array brokers{"broker", "standby"};
  static constexpr std::array databases{"db0", "db1"};

  static std::optional<std::string> skip_reason();

  explicit StandbySite(FederationOptions options);

  void launch_broker(const std::string& name);
  // Parts the host from every other, or only from the databases or from the members.
  enum class From { all, databases, members };
  void set_cut_off(const std::string& host, From from, bool is_cut_off) const;

  LocalNetwork network{{brokers[0], brokers[1], databases[0], databases[1]}};
  std::array<std::optional<Postgres>, 2> postgres;  // the first is the primary to begin with
  std::optional<TestFederation> federation;
};

}  // namespace tutti::test
