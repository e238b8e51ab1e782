// A user, a broker and two Slurm sites that share no files, each in namespaces of its own. Compute nodes
// reach only their login node and each other, and every other host reaches only the broker.
#include <fmt/format.h>

#include <fstream>
#include <iostream>
#include <list>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* broker_url = "tcp://10.9.9.9:443";

class SeparateSites : public testing::Test {
 protected:
  struct Site {
    explicit Site(const fs::path& disk) : login(disk) {}
    ~Site() {
      const auto there = login.visit();
      agent.reset();
      slurm.reset();
    }

    Host login;
    std::list<Host> nodes;
    std::optional<TestSlurmCluster> slurm;
    std::optional<BackgroundProcess> agent;
  };

  void SetUp() override {
    for (const auto& reason :
         {TestSlurmCluster::skip_reason(), Host::skip_reason(), find_missing({"c++", "python3"})}) {
      if (reason) GTEST_SKIP() << *reason;
    }
    fs::permissions(disk_.path(), fs::perms{0755});
    ::setenv("TMPDIR", disk_.path().c_str(), 1);
    hub_.emplace(disk_.path());
    hub_->configure("address add 10.9.9.9 dev lo");
    broker_key_ = load_json(run(*hub_, fmt::format("tutti init . --json --listen {}", broker_url)), "init")
                      .at("broker_key")
                      .text;
    run(*hub_, "printf '[policy.preemption]\\ndelay = \"1s\"\\ngrace = \"3s\"\\n' >> broker.toml");
    {
      const auto there = hub_->visit();
      broker_.emplace(Words{"tutti-broker", "--config", disk_.path() / "broker.toml"}, test_environment(),
                      disk_.path() / "log");
    }
    join(laptop_.emplace(disk_.path()), "user", "alice", "");
    run(*laptop_, "cp " + quoted_for_shell(source_path("config/examples").string()) + "/*.* .");
    add_site("alpha");
    add_site("beta");
    until("! tutti clusters | grep -q down");
  }

  void TearDown() override {
    ::unsetenv("TMPDIR");
    if (!HasFailure()) return;
    for (const auto& [name, site] : sites_)
      std::cerr << name << ":\n" << attempt(site.login, "tail -n 30 log").output;
    std::cerr << "broker:\n" << attempt(*hub_, "tail -n 40 log").output;
  }

  ProcessResult attempt(const Host& host, const std::string& script, const std::string& user = "alice") {
    const auto there = host.visit();
    return ChildProcess({.argv = {"bash", "-ec", script},
                         .env = environment_with("TUTTI_CONFIG", fmt::format("users/{}.toml", user)),
                         .directory = disk_.path()})
        .finish("", {wait_limit});
  }
  std::string run(const Host& host, const std::string& script, const std::string& user = "alice") {
    const ProcessResult finished = attempt(host, script, user);
    if (finished.exit_code != 0)
      throw std::runtime_error(fmt::format("{}: {}{}", script, finished.output, finished.errors));
    return std::string(trimmed(finished.output));
  }
  std::string as_user(const std::string& script) { return run(*laptop_, script); }
  std::string as_admin(const std::string& script) { return run(*hub_, script, "admin"); }
  void until(const std::string& script) { as_user(fmt::format("until {}; do sleep 0.2; done", script)); }
  Site& site(const std::string& name) { return sites_.at(name); }

 private:
  static Variables environment_with(const std::string& name, const std::string& value) {
    Variables env = test_environment();
    env[name] = value;
    return env;
  }

  void join(const Host& host, const std::string& role, const std::string& name, const std::string& source) {
    const int link = ++links_;
    hub_->connect(name, host);
    hub_->configure(fmt::format("address add 10.0.{}.1/24 dev {}", link, name));
    host.configure(
        fmt::format("address add 10.0.{0}.2/24 dev to-{1}\nroute add 10.9.9.9 via 10.0.{0}.1", link, name));
    const std::string key = run(host, fmt::format("tutti join . --broker {} --broker-key {} --{} {}{}",
                                                  broker_url, broker_key_, role, name, source));
    as_admin(fmt::format("tutti enroll {} {} {}", role, name, key));
  }

  // Both sites use the same private addresses, as real ones may.
  void add_site(const std::string& name) {
    Site& added = sites_.try_emplace(name, disk_.path()).first->second;
    join(added.login, "cluster", name, "=slurm:");
    added.login.configure("link add name inside up type bridge\naddress add 192.168.0.100/24 dev inside");
    const auto there = added.login.visit();
    SlurmClusterOptions options{.name = name, .controller_address = "192.168.0.100"};
    for (int number = 1; number <= options.nodes; ++number) {
      const Host& node = added.nodes.emplace_back();
      added.login.connect(fmt::format("node{}", number), node);
      added.login.configure(fmt::format("link set node{} master inside", number));
      node.configure(fmt::format("address add 192.168.0.{0}/24 dev to-node{0}", number));
      options.node_hosts.emplace_back(&node, fmt::format("192.168.0.{}", number));
    }
    added.slurm.emplace(options);
    const fs::path file = disk_.path() / "agents" / (name + ".toml");
    const std::string joined = read_file(file, mebibyte);
    std::ofstream(file)
        << quick_agent_settings
        << "scratch = '../scratch'\nrelay = true\ninteractive = true\nnode-listen = '192.168.0.100'\n"
        << joined << fmt::format("[users]\nalice = '{0}'\nadmin = '{0}'\n", ordinary_account);
    added.agent.emplace(Words{"tutti-agent", "--config", file},
                        environment_with("SLURM_CONF", added.slurm->conf()), disk_.path() / "log");
  }

  ScratchFolder disk_;
  std::optional<Host> hub_;
  std::optional<Host> laptop_;
  std::optional<BackgroundProcess> broker_;
  std::map<std::string, Site> sites_;
  std::string broker_key_;
  int links_ = 0;
};

TEST_F(SeparateSites, OneSubmitRunsHeatCoupledAndFetchReturnsTheAnswer) {
  EXPECT_NE(attempt(site("alpha").nodes.front(), "echo > /dev/tcp/10.9.9.9/443").exit_code, 0);
  EXPECT_THAT(run(site("alpha").login,
                  "SLURM_CONF=" + site("alpha").slurm->conf() + " tutti doctor agents/alpha.toml"),
              AllOf(HasSubstr("reaches its scratch: yes"), HasSubstr("answers at tcp://192.168.0.100")));
  as_user("sed -i 's/hot 100/hot 84/' rod.txt; tutti submit --wait coupled.yaml; tutti fetch 1");
  EXPECT_EQ(as_user("cat tutti-1/*/temperature.txt"), "42\n42");
}

TEST_F(SeparateSites, TrainingThatIsPreemptedGoesOnElsewhereAndEndsWithTheSameModel) {
  as_user("tutti submit --wait two-site-training.yaml; tutti fetch 1");
  as_user("tutti submit two-site-training.yaml");
  until("tutti logs 2 first | grep -q 'round 10'");
  as_admin("tutti alloc -t 20 --priority 30 --on alpha -N 2");
  as_user("tutti wait 2; tutti fetch 2");
  const std::string begun = as_user("tutti logs 2 first | grep beginning");
  EXPECT_THAT(
      begun,
      testing::MatchesRegex(
          "beginning after round 0 on cluster alpha\nbeginning after round [1-9][0-9] on cluster beta"));
  EXPECT_EQ(as_user("cat tutti-2/first/model.json"), as_user("cat tutti-1/first/model.json"));
  EXPECT_EQ(as_user("cat tutti-2/second/model.json"), as_user("cat tutti-1/first/model.json"));
}

TEST_F(SeparateSites, AnAllocationServesManyRunsAndEveryNodeOfItReachesAService) {
  as_user(R"(cat > job.yaml <<END
duration: 5m
parts:
- {name: wide, cluster: alpha, nodes: 2, inputs: [rod.txt]}
- {name: web, cluster: beta, cores: 1, inputs: [rod.txt], serves: {page: 8000}, command: python3 -m http.server -b 127.0.0.1}
END
tutti alloc job.yaml)");
  EXPECT_EQ(as_user("for run in 1 2; do tutti exec 1 wide -- srun -N 2 sh -c 'echo $SLURMD_NODENAME $USER' | "
                    "sort; done"),
            fmt::format("alpha1 {0}\nalpha2 {0}\nalpha1 {0}\nalpha2 {0}", ordinary_account));
  const std::string get = "curl -sm 20 --noproxy '*' http://$TUTTI_SERVICE_WEB_PAGE/rod.txt";
  EXPECT_EQ(as_user("tutti exec 1 wide -- srun -N 2 sh -c " + quoted_for_shell(get) + " | grep steps"),
            "steps 400\nsteps 400");
  const std::string address = as_user("tutti exec 1 wide -- printenv TUTTI_SERVICE_WEB_PAGE");
  for (const Host* other : {&site("alpha").login, &site("alpha").nodes.front()})
    EXPECT_NE(attempt(*other, fmt::format("TUTTI_SERVICE_WEB_PAGE={}; {}", address, get)).exit_code, 0);
  EXPECT_THAT(as_user("tutti forward 1 web 8000 --local 8001 > /dev/null & trap \"kill $!\" EXIT; curl -s "
                      "--retry 9 --retry-connrefused 127.0.0.1:8001/rod.txt"),
              HasSubstr("steps 400"));
  as_user("tutti cancel 1");
}

}  // namespace
}  // namespace tutti::test
