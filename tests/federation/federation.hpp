// Runs the real broker, agents and `tutti` command on loopback, in a folder that is private to one test or
// benchmark. Every failure throws, with the end of each daemon's log in the message.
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

// Returns a PATH that has the built programs first, and the sanitizers' settings.
Variables test_environment();

// Runs a program to its end, with test_environment() and the variables in `env`.
ProcessResult execute(Words argv, const Variables& env = {}, const std::filesystem::path& directory = "/");

// An unprivileged account that every Debian system has. Root would be exempt from some of a site's limits,
// and Slurm makes no reservation for the account `nobody`.
inline constexpr const char* ordinary_account = "daemon";

// The command line that runs `argv` as that account.
Words as_ordinary_account(Words argv);

// The blocks of code in one of the manual's pages that are in this language.
Words fenced_blocks_in(const std::string& page, const std::string& language);

struct FederationOptions {
  std::map<std::string, std::string> clusters = {{"alpha", "4x4"}, {"beta", "4x4"}};  // sources by name
  std::string policy;  // appended to each broker's file
  Words init_flags;
  bool start = true;
  std::map<std::string, std::string> agent_settings;  // by cluster: the first lines of its agent's file
  Words mapped;        // clusters where the users' jobs run as the ordinary account, which needs root
  Words unprivileged;  // clusters whose agents run as that account themselves, which needs root too
  std::string store;   // a PostgreSQL URL; empty for SQLite
  bool has_standby = false;
  Millis pause{50};  // between polls of a condition that is awaited
};

// The federation's users are admin, alice and bob. A job's id is passed around as the text that
// `tutti submit` printed.
class TestFederation {
 public:
  explicit TestFederation(const FederationOptions& options = {});
  ~TestFederation();

  // The folder that holds what `tutti init` wrote: broker.toml, agents/NAME.toml and users/NAME.toml.
  // Commands run in this folder too.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const std::string& address() const { return address_; }

  // A working directory that every account may write to. To read() and write(), a file in it is "work/NAME".
  [[nodiscard]] std::string work() const { return folder() / "work"; }

  // These name a file by its path within folder(). `write` returns the full path.
  std::string write(const std::string& name, const std::string& text) const;
  [[nodiscard]] std::string read(const std::string& name) const;  // empty if there is none
  void append(const std::string& name, const std::string& text) const;
  void replace(const std::string& name, const std::string& old_text, const std::string& new_text) const;

  // These name a daemon by its cluster, or as "broker" or "standby". Each daemon logs to NAME.log.
  void start();
  void launch(const std::string& name);
  void kill(const std::string& name);
  BackgroundProcess& daemon(const std::string& name) { return *daemons_.at(name); }
  void await_clusters();
  // Waits until a running broker's log says that it leads, and returns its name.
  std::string await_leader(Seconds timeout = Seconds{30}) const;  // NOLINT(modernize-use-nodiscard)

  // These run `tutti`. `ok` throws unless the command succeeds, and returns its output. `query_json` runs the
  // command as admin with --json, and parses the output.
  ProcessResult tutti(Words words, const std::string& user = "alice", Variables env = {});
  std::string ok(const Words& words, const std::string& user = "alice");
  Value query_json(Words words);
  std::unique_ptr<BackgroundProcess> in_background(Words words, const std::string& log,
                                                   const std::string& user = "alice");

  std::string job_file(const std::string& text);
  std::string submit(const std::string& text, const std::string& user = "alice");
  std::string state(const std::string& job) { return query_json({"show", job}).at("state").text; }

  // Waits until the job is in that state, and returns what `tutti show --json` then says.
  Value await_state(const std::string& job, const std::string& state, Seconds timeout = Seconds{30});
  void until(const std::string& what, const std::function<bool()>& condition,
             Seconds timeout = Seconds{30}) const;

 private:
  [[noreturn]] void fail(const std::string& what) const;
  void map_users(const std::string& cluster) const;
  void give_agent_away(const std::string& cluster) const;
  void prepend(const std::string& name, const std::string& text) const;
  [[nodiscard]] Variables user_environment(const std::string& user) const;

  ScratchFolder folder_;
  std::string address_;
  Millis pause_;
  bool has_standby_;
  Words clusters_;
  Words unprivileged_;
  int files_ = 0;
  std::map<std::string, std::unique_ptr<BackgroundProcess>> daemons_;
};

}  // namespace tutti::test
