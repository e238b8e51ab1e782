// A part's folder in the spool: all that an agent and a shepherd say to each other. See docs/agent.md.
//
// The agent owns the folder, and the mapped user owns only run/ within it. So nothing that the agent writes
// with its own rights can be redirected by the user.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "core/model/launch.hpp"
#include "core/process/account.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

// The site's program for starting tasks, which are then not the shepherd's descendants, and the commands that
// reach those tasks. Any may be empty.
struct SiteLauncher {
  std::string name;                    // of its process, which is spared until the grace is over
  std::vector<std::string> warn;       // gets the signal's name as its last word; fails if there is no task
  std::vector<std::string> terminate;  // sends SIGTERM
  std::vector<std::string> kill;       // if empty, the launcher kills its tasks when it gets SIGTERM
  std::vector<std::string> await;      // lasts as long as tasks do; empty if they end with their launcher

  TUTTI_FIELDS(name, warn, terminate, kill, await)
};

// What to run. From the agent, once.
struct LaunchSpec {
  std::uint32_t uid = 0;  // the shepherd runs as no other
  std::vector<std::string> command;
  std::string attachment;   // put in a file, whose path becomes the command's last word
  std::int64_t copies = 0;  // if not 0, run this many here, each with a TUTTI_NODE_RANK
  Variables env;
  std::string workdir;
  std::string log;  // relative to the folder
  std::string output;
  std::string error_output;
  bool append_output = false;
  Time wait_until = never;  // for its cue
  Seconds wait_at_most = forever;
  bool remote = false;  // the agent's bell may not reach it
  bool linger = false;  // if the command ends by itself, keep the site's job until released or the cue's end
  // Likewise after a stop, but only while the other jobs that were stopped may need to end.
  bool linger_if_stopped = false;
  Seconds stale_limit{60};  // a folder that is stale for so long is gone

  SiteLauncher launcher;
  bool node_shepherds = false;  // the command launches one on each node; see node.hpp

  // Run last, so that the site records its job as cancelled or timed out. The shepherd then exits with 0.
  std::vector<std::string> record_cancel;
  std::vector<std::string> record_timeout;

  TUTTI_FIELDS(uid, command, attachment, copies, env, workdir, log, output, error_output, append_output,
               wait_until, wait_at_most, remote, linger, stale_limit, launcher, node_shepherds, record_cancel,
               record_timeout, linger_if_stopped)
};

// What to do now. From the agent, whenever that changes.
struct Control {
  std::optional<StartSignal> cue;
  std::optional<Seconds> stop;  // with this grace

  TUTTI_FIELDS(cue, stop)
};

// The shepherd's three notes are this, Began and an Outcome.
struct Presence {
  std::int64_t pid = 0;
  std::string boot;

  TUTTI_FIELDS(pid, boot)
};

struct Began {
  Instant at{};

  TUTTI_FIELDS(at)
};

// The right to run the command is taken once: by a shepherd, or by the agent so that none ever has it.
enum class Claim { taken, withdrawn };
constexpr auto words(Claim) { return word_list("taken", "withdrawn"); }

class PartFolder {
 public:
  explicit PartFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path run() const { return path_ / "run"; }
  [[nodiscard]] std::filesystem::path complaints() const { return run() / "errors"; }  // the shepherd's own

  // False only if it is known not to be there: a file system that is in trouble does not count.
  [[nodiscard]] bool exists() const { return probe() != std::errc::no_such_file_or_directory; }
  [[nodiscard]] std::error_code probe() const;

  // The plan comes last, so a folder that exists is whole.
  void create(const LaunchSpec& plan, const Account& account) const;

  // Each throws std::system_error.
  void write(const Control& control, const Account& account) const;
  void write(const Presence& presence) const;
  void write(const Began& began) const;
  void write(const Outcome& outcome) const;
  void retract_presence() const;
  void release() const;  // lets a shepherd that lingers go

  [[nodiscard]] bool is_released() const;

  // The exit code of the first copy to fail on any node. Both throw std::system_error.
  void note_failure(int exit_code) const;
  [[nodiscard]] std::optional<int> failure() const;

  // Nothing if it is absent or garbled. Throws std::system_error if it cannot be read, and DecodeError if it
  // is of a later version.
  template <class Note>
  [[nodiscard]] std::optional<Note> read() const;

  // Is the claim this caller's? A withdrawal may be repeated; a taking is on disk when this returns.
  // Both throw std::system_error.
  [[nodiscard]] bool claim(Claim wanted) const;
  [[nodiscard]] std::optional<Claim> claimed() const;

  // The bell is a named pipe. It wakes a shepherd on this host at once, and shows whether one is there.
  [[nodiscard]] Descriptor open_bell() const;
  void ring() const;
  [[nodiscard]] bool is_attended() const;

 private:
  std::filesystem::path path_;
};

// As read_up_to, but an error throws and does not pass for the end of the file.
std::string read_or_throw(int descriptor, std::size_t limit, const std::string& name);

// Whatever the umask. Gives it to the account if there is one.
void make_folder(const std::filesystem::path& path, mode_t mode, const Account* owner = nullptr);
void give_to(const Account& account, const std::filesystem::path& path);

}  // namespace tutti::agent
