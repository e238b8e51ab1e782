// The real programs on loopback, private to one test or benchmark. Whatever goes wrong throws, with the
// daemons' logs.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/formats/json.hpp"
#include "core/process/background_process.hpp"
#include "core/process/child_process.hpp"
#include "core/process/free_port.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti::test {

using Words = std::vector<std::string>;

std::filesystem::path program_path(const std::string& name);
std::filesystem::path source_path(const std::string& relative);

// PATH, with the built programs first, and the sanitizers' settings.
Variables test_environment();

// Runs it to its end, with `env` laid over test_environment().
ProcessResult execute(Words argv, const Variables& env = {}, const std::filesystem::path& directory = "/");

// Every Debian system has it. Root would pass some of a site's limits, and Slurm reserves nothing for nobody.
inline constexpr const char* ordinary_account = "daemon";

struct FederationOptions {
  std::map<std::string, std::string> clusters = {{"alpha", "4x4"}, {"beta", "4x4"}};  // sources by name
  std::string policy;  // appended to broker.toml
  Words init_flags;
  bool start = true;
  std::map<std::string, std::string> agent_settings;  // by cluster: the first lines of its agent's file
  Words mapped;      // clusters where the users' jobs run as the ordinary account, which needs root
  Millis pause{50};  // between looks at what is awaited
};

// Its users are admin, alice and bob. A job's id is handled as the text that `submit` printed.
class TestFederation {
 public:
  explicit TestFederation(const FederationOptions& options = {});
  ~TestFederation();

  // What `tutti init` wrote is here: broker.toml, agents/NAME.toml, users/NAME.toml. Commands run here too.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const std::string& address() const { return address_; }

  // A working directory that every account may write to. Its files are "work/NAME" below.
  [[nodiscard]] std::string work() const { return folder() / "work"; }

  // Files, by their path in the folder. `write` returns the full path.
  std::string write(const std::string& name, const std::string& text) const;
  [[nodiscard]] std::string read(const std::string& name) const;  // empty if there is none
  void append(const std::string& name, const std::string& text) const;
  void replace(const std::string& name, const std::string& old_text, const std::string& new_text) const;

  // Daemons, by their cluster's name or "broker". Each logs to NAME.log.
  void start();
  void launch(const std::string& name);
  void kill(const std::string& name);
  BackgroundProcess& daemon(const std::string& name) { return *daemons_.at(name); }
  void await_clusters();

  // Commands. `ok` demands success, and returns the output; `report` adds --json.
  ProcessResult tutti(Words words, const std::string& user = "alice", Variables env = {});
  std::string ok(const Words& words, const std::string& user = "alice");
  Value query_json(Words words);
  std::unique_ptr<BackgroundProcess> in_background(Words words, const std::string& log,
                                                   const std::string& user = "alice");

  std::string job_file(const std::string& text);
  std::string submit(const std::string& text, const std::string& user = "alice");
  std::string state(const std::string& job) { return query_json({"show", job}).at("state").text; }

  // The job, once it is in that state.
  Value await_state(const std::string& job, const std::string& state, Seconds timeout = Seconds{30});
  void until(const std::string& what, const std::function<bool()>& condition,
             Seconds timeout = Seconds{30}) const;

 private:
  [[noreturn]] void fail(const std::string& what) const;
  void map_users(const std::string& cluster) const;
  void prepend(const std::string& name, const std::string& text) const;
  [[nodiscard]] Variables user_environment(const std::string& user) const;

  ScratchFolder folder_;
  std::string address_;
  Millis pause_;
  Words clusters_;
  int files_ = 0;
  std::map<std::string, std::unique_ptr<BackgroundProcess>> daemons_;
};

}  // namespace tutti::test
