#include <fmt/core.h>

#include <random>
#include <set>

#include "core/model/hostlist.hpp"
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

// Names from a tiny alphabet, so that numbers run into letters, into each other and into padding.
class RandomHosts {
 public:
  std::string text(std::size_t most_letters) {
    std::string letters;
    for (auto left = random_() % (most_letters + 1); left > 0; --left) letters += "n-0119"[random_() % 6];
    return letters;
  }

  std::string pattern() {
    std::string written = text(2);
    for (auto brackets = random_() % 3; brackets > 0; --brackets)
      written += fmt::format("[{},{}]{}", range(), range(), text(1));
    return written;
  }

 private:
  std::string range() {
    const auto first = random_() % (random_() % 2 == 0 ? 12 : 100);
    return fmt::format("{:0{}}-{}", first, 1 + random_() % 2, first + random_() % 12);
  }

  std::mt19937 random_{1};
};

TEST(HostIndex, FindsTheNodesThatExpandingTheListWould) {
  RandomHosts random;
  ClusterSpec cluster = uniform_cluster("n", 120, 1);
  while (cluster.nodes.size() < 600) {
    const std::string host = random.text(5);
    if (!host.empty())
      cluster.nodes.push_back({.host = host, .rank = std::ssize(cluster.nodes), .cores = "0"});
  }
  const Matcher matcher = matcher_for(cluster);
  int with_nodes = 0;
  for (int round = 0; round < 600; ++round) {
    const std::string list = random.pattern() + ',' + random.pattern();
    const auto expanded = expand_hostlist(list);
    const std::set<std::string> names(expanded.begin(), expanded.end());
    match::SparseBits expected;
    for (const NodeSpec& node : cluster.nodes) {
      if (names.contains(node.host)) match::append(expected, static_cast<match::Index>(node.rank));
    }
    ASSERT_TRUE(matcher.known_hosts(list).whole == expected) << list;
    with_nodes += expected.empty() ? 0 : 1;
  }
  EXPECT_GT(with_nodes, 300);
}

TEST(HostIndex, ARangeCostsNoMoreForStandingForMoreNames) {
  const auto steps_for = [](const std::string& hosts) {
    const Matcher matcher = matcher_for(uniform_cluster("n", 1000, 1));
    EXPECT_TRUE(fits_now(matcher, among(whole_nodes(10), hosts)));
    return matcher.budget().spent();
  };
  EXPECT_LT(steps_for("n[0-499999],x[0-699]y[0-699]"), 2 * steps_for("n[0-99],x[0-9]y[0-9]"));
}

}  // namespace
}  // namespace tutti
