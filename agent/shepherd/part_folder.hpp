// A part's folder in the spool, which holds the messages between an agent and a shepherd as files.
// docs/agent.md lists them.
//
// The agent owns the folder, and the mapped user owns only run/ within it. So nothing that the agent writes
// with its own rights can be redirected by the user.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "agent/shepherd/messages.hpp"
#include "core/process/account.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

// In the spool itself, since it changes when the agent restarts.
inline constexpr const char* stream_url_file = "streams";

class PartFolder {
 public:
  explicit PartFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path run() const { return path_ / "run"; }
  // Where the shepherd's own standard error goes.
  [[nodiscard]] std::filesystem::path error_file() const { return run() / "errors"; }

  // exists() is false only if the folder is known to be gone, and not when the file system is failing.
  // probe() gives the error itself.
  [[nodiscard]] bool exists() const { return probe() != std::errc::no_such_file_or_directory; }
  [[nodiscard]] std::error_code probe() const;

  // The launch spec is written last, so a folder that exists() is complete.
  void create(const LaunchSpec& spec, const Account& account) const;

  // A note is written as a draft and then renamed. These give drafts their room on the disk ahead of time,
  // so that a part can be stopped and can end when the disk is full. Both throw std::system_error.
  void reserve_notes() const;    // for the StartNote and the Outcome
  void reserve_new_end() const;  // for one more control, besides the one that stops the part

  // Each of these throws std::system_error.
  void write(const PartControl& control, const Account& account) const;
  void write(const ReadyNote& ready) const;
  void write(const StartNote& began) const;
  void write(const Outcome& outcome) const;
  void write(const NodeOrders& orders) const;
  void retract_ready_note() const;
  void release() const;  // lets a shepherd that lingers go

  void ask_to_listen() const;

  [[nodiscard]] bool is_released() const;
  [[nodiscard]] bool is_asked_to_listen() const;
  [[nodiscard]] std::string stream_url() const;  // empty if it cannot be read

  // The exit code of the first copy to fail on any node. Both throw std::system_error.
  void note_failure(int exit_code) const;
  [[nodiscard]] std::optional<int> failure() const;

  // Nothing if the note is absent or garbled. Throws std::system_error if it cannot be read, and DecodeError
  // if a later version of Tutti wrote it.
  template <class Note>
  [[nodiscard]] std::optional<Note> read() const;

  // Tries to make the claim, and returns whether it is the caller's. A withdrawal may be repeated. A claim
  // that is taken is on disk when this returns. Both functions throw std::system_error.
  [[nodiscard]] bool claim(RunClaim wanted) const;
  [[nodiscard]] std::optional<RunClaim> claimed() const;

  // The wake pipe is the named pipe `bell`. Writing to it wakes a shepherd on this host at once, and whether
  // it has a reader shows whether such a shepherd is there.
  [[nodiscard]] Descriptor open_wake_pipe() const;
  void wake_shepherd() const;
  [[nodiscard]] bool has_listener() const;

 private:
  std::filesystem::path path_;
};

// As read_up_to, but an error throws and does not pass for the end of the file.
std::string read_or_throw(int descriptor, std::size_t limit, const std::string& name);

// Makes a directory with exactly this mode, whatever the umask, and gives it to `owner` if there is one.
void make_folder(const std::filesystem::path& path, mode_t mode, const Account* owner = nullptr);
void give_to(const Account& account, const std::filesystem::path& path);

}  // namespace tutti::agent
