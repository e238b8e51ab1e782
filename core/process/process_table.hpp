// The host's live processes, as /proc lists them.
#pragma once

#include <sys/types.h>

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
  std::string name;  // of its program, cut to 15 bytes
};

std::vector<ProcessEntry> list_processes();

// Children, their children and so on.
std::vector<pid_t> descendants_of(std::span<const pid_t> roots, std::span<const ProcessEntry> table);

// The real user of a process, if it is still there.
std::optional<uid_t> user_of(pid_t pid);

// Does the process handle the signal, or block it so as to wait for it?
bool handles_signal(pid_t pid, int signal);

// A name for the pipe that one of its descriptors is, the same at both ends. Empty for anything else.
std::string pipe_of(pid_t pid, int descriptor);

// Differs between hosts, and from one boot to the next.
std::string boot_id();

// By its name without "SIG".
std::optional<int> signal_number(std::string_view name);

}  // namespace tutti
