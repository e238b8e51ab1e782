// A part's folder in the spool: all that an agent and a shepherd say to each other. See docs/agent.md.
//
// The agent owns the folder, and the mapped user owns only run/ within it. So nothing that the agent writes
// with its own rights can be redirected by the user.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/model/launch.hpp"
#include "core/process/account.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

// What to run. From the agent, once.
struct Plan {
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

  TUTTI_FIELDS(uid, command, attachment, copies, env, workdir, log, output, error_output, append_output,
               wait_until, wait_at_most, remote, linger)
};

// What to do now. From the agent, whenever that changes.
struct Control {
  std::optional<Cue> cue;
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
  [[nodiscard]] bool exists() const;

  // The plan comes last, so a folder that exists is whole.
  void create(const Plan& plan, const Account& account) const;

  // Each throws std::system_error.
  void write(const Control& control, const Account& account) const;
  void write(const Presence& presence) const;
  void write(const Began& began) const;
  void write(const Outcome& outcome) const;
  void retract_presence() const;
  void release() const;  // lets a shepherd that lingers go

  [[nodiscard]] bool is_released() const;

  // Nothing if it is absent or cannot be read. Throws DecodeError if it is of a later version.
  template <class Note>
  [[nodiscard]] std::optional<Note> read() const;

  // Is the claim this caller's? A withdrawal may be repeated; a taking is on disk when this returns.
  [[nodiscard]] bool claim(Claim wanted) const;
  [[nodiscard]] std::optional<Claim> claimed() const;

  // The bell is a named pipe. It wakes a shepherd on this host at once, and shows whether one is there.
  [[nodiscard]] Descriptor open_bell() const;
  void ring() const;
  [[nodiscard]] bool is_attended() const;

 private:
  std::filesystem::path path_;
};

// Whatever the umask. Gives it to the account if there is one.
void make_folder(const std::filesystem::path& path, mode_t mode, const Account* owner = nullptr);
void give_to(const Account& account, const std::filesystem::path& path);

}  // namespace tutti::agent
