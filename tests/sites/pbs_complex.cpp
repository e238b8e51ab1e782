#include "tests/sites/pbs_complex.hpp"

#include <fmt/core.h>

#include <csignal>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "core/process/process_table.hpp"
#include "tests/sites/site_programs.hpp"

namespace tutti::test {
namespace {

constexpr const char* complex_settings = R"(create resource ngpus type=long,flag=nh
create resource big type=boolean,flag=h
create queue main queue_type=execution,enabled=true,started=true
create queue short queue_type=execution,enabled=true,started=true,resources_max.walltime=00:10:00
set server default_queue=main,flatuid=true,acl_roots=root,query_other_jobs=true,scheduling=true,mailer=/bin/true
)";

Words names_of_nodes(int count) {
  Words names;
  while (std::ssize(names) < count) names.push_back(fmt::format("n{}", names.size()));
  return names;
}

Words with_login(Words names) {
  names.emplace_back("login");
  return names;
}

}  // namespace

std::optional<std::string> TestPbsComplex::skip_reason() {
  if (find_missing({"pbs_rsub"})) return "OpenPBS's commands are not on PATH";
  return Host::skip_reason();
}

TestPbsComplex::TestPbsComplex(int nodes) : nodes_(names_of_nodes(nodes)), network_(with_login(nodes_)) {
  const std::filesystem::path& folder = folder_.path();
  std::filesystem::permissions(folder, static_cast<std::filesystem::perms>(0755));
  const std::filesystem::path rsub = run_checked({"sh", "-c", "command -v pbs_rsub"});
  create_file(folder / "pbs.conf",
              fmt::format("PBS_EXEC={}\nPBS_HOME=/var/spool\nPBS_SERVER=server\n",
                          rsub.parent_path().parent_path().string()),
              0644);
  create_file(folder / "qmgr", complex_settings, 0644);
  // The tests' own processes keep this machine's name, on the server's host and on the login node.
  for (const auto& [host, file] : {std::pair{LocalNetwork::hub, "hosts"}, {"login", "login-hosts"}}) {
    std::string hosts =
        fmt::format("127.0.0.1 localhost\n{} server\n", network_.address_of(LocalNetwork::hub));
    for (const std::string& node : with_login(nodes_))
      hosts += fmt::format("{} {}\n", network_.address_of(node), node);
    hosts.insert(hosts.find('\n', hosts.find(network_.address_of(host) + ' ')), ' ' + host_name());
    create_file(folder / file, hosts, 0644);
    const auto there = network_.visit(host);
    run_checked({"mount", "--bind", folder / file, "/etc/hosts"});
  }

  start("server");
  run_checked({"mount", "--bind", folder / "server", "/var/spool"});  // where qmgr puts hooks
  for (const std::string& node : nodes_)
    add_node(node, node == nodes_.back() ? "resources_available.big=true" : "");
  for (const std::string& node : nodes_) {
    const auto there = network_.visit(node);
    start(node);
  }
  await_site("PBS's nodes", folder / "log", [this] { return run({"pbsnodes", "-l"}).empty(); });
}

TestPbsComplex::~TestPbsComplex() {
  for (const auto& [name, host] : hosts_) host->signal(SIGKILL);
}

void TestPbsComplex::start(const std::string& name) {
  const std::filesystem::path& folder = folder_.path();
  hosts_[name] = std::make_unique<BackgroundProcess>(
      in_namespaces_of_its_own({source_path("tests/sites/pbs-host"), folder, name}), test_environment(),
      folder / "log");
  await_site("PBS on " + name, folder / "log", [&] { return exists(folder / name / "started"); });
}

std::string TestPbsComplex::run(const Words& command, const std::string& input) const {
  return run_checked(command, {{"PBS_CONF_FILE", folder_.path() / "pbs.conf"}, {"TZ", "UTC"}}, input);
}

std::string TestPbsComplex::run_as_user(const Words& command, const std::string& input) const {
  return run(as_ordinary_account(command), input);
}

std::string TestPbsComplex::submit_other(const std::string& resources, int seconds) const {
  return run({"qsub", "-f", "-N", "other", "-o", "/dev/null", "-e", "/dev/null", "-l", resources, "--",
              "/bin/sleep", std::to_string(seconds)});
}

std::string TestPbsComplex::attribute(const std::string& job, const std::string& name) const {
  const std::string listing = run({"qstat", "-f", "-w", job}) + '\n';
  const std::size_t line = listing.find(fmt::format(" {} = ", name));
  const std::size_t start = line + name.size() + 4;
  return line == std::string::npos ? "" : listing.substr(start, listing.find('\n', start) - start);
}

std::string TestPbsComplex::server_log() const {
  std::string log;
  for (const auto& day : std::filesystem::directory_iterator(folder_.path() / "server/server_logs"))
    log += read_file(day, 256 * mebibyte);
  return log;
}

void TestPbsComplex::add_node(const std::string& name, const std::string& more) const {
  qmgr(fmt::format(
      "create node {} "
      "resources_available.ncpus=4,resources_available.ngpus=2,resources_available.mem=1000mb{}{}",
      name, more.empty() ? "" : ",", more));
}

void TestPbsComplex::switch_off(const std::string& host) {
  hosts_.at(host)->signal(SIGKILL);
  hosts_.erase(host);
}

}  // namespace tutti::test
