#include "tests/federation/federation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {

namespace fs = std::filesystem;

constexpr std::string_view launch_mark = "--- launched";

fs::path program_path(const std::string& name) { return fs::path(TUTTI_BIN_DIR) / name; }
fs::path source_path(const std::string& relative) { return fs::path(TUTTI_SOURCE_DIR) / relative; }

Variables test_environment() {
  Variables env;
  for (const char* name : {"PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"}) {
    if (const char* value = std::getenv(name)) env[name] = value;
  }
  env["PATH"] = fmt::format("{}:{}:/usr/sbin", TUTTI_BIN_DIR, env["PATH"]);
  return env;
}

ProcessResult execute(Words argv, const Variables& env, const fs::path& directory) {
  auto all = env;
  all.merge(test_environment());
  return ChildProcess({.argv = std::move(argv), .env = all, .directory = directory})
      .finish("", {Seconds{120}});
}

Words as_ordinary_account(Words argv) {
  argv.insert(argv.begin(),
              {"setpriv", "--reuid", ordinary_account, "--regid", ordinary_account, "--init-groups"});
  return argv;
}

Words fenced_blocks_in(const std::string& page, const std::string& language) {
  const auto fence = "```" + language + "\n";
  Words blocks;
  for (auto at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    blocks.push_back(page.substr(at, page.find("```", at) - at));
  }
  return blocks;
}

TestFederation::TestFederation(const FederationOptions& options)
    : address_(fmt::format("tcp://127.0.0.1:{}", free_loopback_port())),
      pause_(options.pause),
      has_standby_(options.has_standby),
      unprivileged_(options.unprivileged) {
  // Jobs may run as other accounts.
  fs::permissions(folder(), fs::perms::others_exec | fs::perms::group_exec, fs::perm_options::add);
  Words init{"init", ".", "--listen", address_, "--user", "alice", "--user", "bob"};
  for (const auto& [name, source] : options.clusters) {
    init.push_back(fmt::format("--cluster={}={}", name, source));
    clusters_.push_back(name);
  }
  if (!options.store.empty()) init.push_back("--store=" + options.store);
  if (has_standby_ && std::ranges::count(options.init_flags, "--standby") == 0)
    init.push_back(fmt::format("--standby=tcp://127.0.0.1:{}", free_loopback_port()));
  init.insert(init.end(), options.init_flags.begin(), options.init_flags.end());
  ok(init);
  append("broker.toml", options.policy);
  if (has_standby_) append("standby.toml", options.policy);
  fs::create_directory(work());
  fs::permissions(work(), fs::perms::all);
  for (const auto& [name, text] : options.agent_settings) prepend("agents/" + name + ".toml", text);
  for (const auto& name : options.mapped) map_users(name);
  for (const auto& name : options.unprivileged) give_agent_away(name);
  if (options.start) start();
}

// Makes the cluster run jobs as the ordinary account. That account must be able to reach the spool.
void TestFederation::map_users(const std::string& cluster) const {
  const std::string file = "agents/" + cluster + ".toml";
  for (const char* user : {"admin", "alice", "bob"})
    replace(file, fmt::format("{} = \"root\"", user), fmt::format("{} = \"{}\"", user, ordinary_account));
  replace(file, "allow-shared-account = true", "");
  prepend(file, fmt::format("spool = '../{}-spool'", cluster));
}

// The build may be in a private folder, so the programs are copied.
void TestFederation::give_agent_away(const std::string& cluster) const {
  for (const char* user : {"admin", "alice", "bob"})
    replace("agents/" + cluster + ".toml", fmt::format("{} = \"root\"", user),
            fmt::format("{} = \"{}\"", user, ordinary_account));
  for (const char* program : {"tutti-agent", "tutti-shepherd"})
    fs::copy(program_path(program), folder(), fs::copy_options::skip_existing);
  fs::create_directories(folder() / "state/agents" / cluster);
  execute({"chown", ordinary_account, "agents/" + cluster + ".toml", "agents/" + cluster + ".key",
           "state/agents/" + cluster},
          {}, folder());
}

// A job's processes would outlive the daemons, so the jobs that have started are cancelled first.
TestFederation::~TestFederation() {
  for (const auto& [name, running] : daemons_) running->signal(SIGCONT);
  const auto is_running = [&](const char* name) {
    return daemons_.contains(name) && !daemon(name).wait(Millis{0});
  };
  if (!is_running("broker") && !is_running("standby")) return;
  const auto none_started = [&] {
    Words cancel{"cancel"};
    for (const auto& job : query_json({"jobs", "--state", "starting,running"}).items)
      cancel.push_back(job.at("id").text);
    if (cancel.size() > 1) tutti(cancel, "admin");
    return cancel.size() == 1;
  };
  try {
    until("started jobs to stop", none_started, Seconds{5});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
}

std::string TestFederation::write(const std::string& name, const std::string& text) const {
  std::ofstream(folder() / name) << text;
  return folder() / name;
}

std::string TestFederation::read(const std::string& name) const {
  return exists(folder() / name) ? read_file(folder() / name, 256 * mebibyte) : "";
}

void TestFederation::append(const std::string& name, const std::string& text) const {
  write(name, read(name) + text + "\n");
}

void TestFederation::prepend(const std::string& name, const std::string& text) const {
  write(name, text + "\n" + read(name));
}

void TestFederation::replace(const std::string& name, const std::string& old_text,
                             const std::string& new_text) const {
  auto text = read(name);
  const auto at = text.find(old_text);
  if (at == std::string::npos) fail(fmt::format("{} does not hold {}", name, old_text));
  write(name, text.replace(at, old_text.size(), new_text));
}

void TestFederation::start() {
  launch("broker");
  if (has_standby_) {
    await_leader();
    launch("standby");
    until("the standby to follow",
          [&] { return read("standby.log").find("standing by") != std::string::npos; });
  }
  for (const auto& name : clusters_) launch(name);
  await_clusters();
}

void TestFederation::launch(const std::string& name) {
  auto argv = name == "broker" || name == "standby"
                  ? Words{"tutti-broker", "--config", folder() / (name + ".toml")}
                  : Words{"tutti-agent", "--config", folder() / "agents" / (name + ".toml")};
  if (has_standby_) std::ofstream(folder() / (name + ".log"), std::ios::app) << launch_mark << '\n';
  if (std::ranges::count(unprivileged_, name) > 0)
    argv = as_ordinary_account({folder() / argv[0], argv[1], argv[2]});
  daemons_[name] = std::make_unique<BackgroundProcess>(argv, test_environment(), folder() / (name + ".log"));
}

void TestFederation::kill(const std::string& name) {
  daemon(name).signal(SIGKILL);
  daemons_.erase(name);
}

void TestFederation::await_clusters() {
  until("every cluster to be up", [&] {
    return std::ranges::all_of(query_json({"clusters"}).items,
                               [](const Value& cluster) { return cluster.at("state").text == "up"; });
  });
}

std::string TestFederation::await_leader(Seconds timeout) const {
  Words leaders;
  const auto has_one = [&] {
    leaders.clear();
    for (const std::string name : {"broker", "standby"}) {
      const std::string log = read(name + ".log");
      const std::size_t leads = log.rfind("this broker leads");
      if (daemons_.contains(name) && leads != std::string::npos &&
          log.find(launch_mark, leads) == std::string::npos &&
          log.find("this broker stands by", leads) == std::string::npos)
        leaders.push_back(name);
    }
    return leaders.size() == 1;
  };
  until("one broker to lead", has_one, timeout);
  return leaders.front();
}

Variables TestFederation::user_environment(const std::string& user) const {
  auto env = test_environment();
  env["TUTTI_CONFIG"] = folder() / "users" / (user + ".toml");
  return env;
}

ProcessResult TestFederation::tutti(Words words, const std::string& user, Variables env) {
  words.insert(words.begin(), "tutti");
  env.merge(user_environment(user));
  return execute(std::move(words), env, folder());
}

std::string TestFederation::ok(const Words& words, const std::string& user) {
  const auto finished = tutti(words, user);
  if (finished.exit_code != 0)
    fail(fmt::format("tutti {} failed: {}", fmt::join(words, " "), finished.errors));
  return finished.output;
}

Value TestFederation::query_json(Words words) {
  words.insert(words.begin() + 1, "--json");
  return load_json(ok(words, "admin"), "tutti " + words.front());
}

std::unique_ptr<BackgroundProcess> TestFederation::in_background(Words words, const std::string& log,
                                                                 const std::string& user) {
  words.insert(words.begin(), "tutti");
  return std::make_unique<BackgroundProcess>(std::move(words), user_environment(user), folder() / log);
}

std::string TestFederation::job_file(const std::string& text) {
  return write(fmt::format("job{}.yaml", ++files_), text);
}

std::string TestFederation::submit(const std::string& text, const std::string& user) {
  return std::string(trimmed(ok({"submit", job_file(text)}, user)));
}

Value TestFederation::await_state(const std::string& job, const std::string& state, Seconds timeout) {
  Value seen;
  const auto arrived = [&] {
    seen = query_json({"show", job});
    if (seen.at("state").text == state) return true;
    if (seen.find("finished"))
      fail(fmt::format("job {} ended without being {}: {}", job, state, to_json(seen)));
    return false;
  };
  until(fmt::format("job {} to be {}", job, state), arrived, timeout);
  return seen;
}

void TestFederation::until(const std::string& what, const std::function<bool()>& condition,
                           Seconds timeout) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) fail("gave up waiting for " + what);
    std::this_thread::sleep_for(pause_);
  }
}

void TestFederation::fail(const std::string& what) const {
  constexpr std::size_t tail = 2000;
  auto message = what;
  for (const auto& [name, running] : daemons_) {
    const auto log = read(name + ".log");
    message += fmt::format("\n--- {}.log\n{}", name, log.substr(log.size() - std::min(log.size(), tail)));
  }
  throw std::runtime_error(message);
}

}  // namespace tutti::test
