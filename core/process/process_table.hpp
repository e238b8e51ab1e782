// Reads what /proc says about the host's live processes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti {

struct ProcessEntry {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t session = 0;
  std::string name;  // the program's name, cut to 15 bytes
};

std::vector<ProcessEntry> list_processes();

// Returns the children of `roots`, their children, and so on.
std::vector<pid_t> descendants_of(std::span<const pid_t> roots, std::span<const ProcessEntry> table);

// Returns the process's real user id, or nothing if the process has gone.
std::optional<uid_t> user_of(pid_t pid);

// Whether the process has a handler for the signal, or blocks the signal in order to wait for it.
bool handles_signal(pid_t pid, int signal);

// If that descriptor of the process is a pipe, returns a name that is the same at both of the pipe's ends.
// Otherwise returns an empty string.
std::string pipe_of(pid_t pid, int descriptor);

// A variable that the process was started with, if that can be read.
std::optional<std::string> variable_of(pid_t pid, std::string_view name);

bool has_socket(pid_t pid, std::uint64_t inode);

// Returns an id that differs between hosts, and from one boot to the next.
std::string boot_id();
std::string host_name();

}  // namespace tutti
