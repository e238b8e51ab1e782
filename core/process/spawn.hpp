// Starts programs, never through a shell.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/process/account.hpp"

namespace tutti {

struct Invocation {
  std::vector<std::string> argv;  // the program is looked up in the PATH of `env`, then in this process's
  Variables env;                  // the program's whole environment
  std::filesystem::path directory = "/";  // entered before becoming `account`
  std::optional<Account> account;         // needs root, unless it is this process's own
  bool own_session = false;               // otherwise a new process group in this session
  bool shares_group = false;              // or else this process's own group, to be signalled with it
  bool has_terminal = false;              // `input` becomes the controlling terminal of its own session

  // These are file descriptors. A stream that is left at -1 is connected to /dev/null.
  int input = -1;
  int output = -1;
  int errors = -1;
  int program = -1;  // an open executable to run, instead of looking argv[0] up
};

// Returns once the program is running, with default signal handling and no other descriptors. Throws
// std::system_error if it could not be run.
pid_t spawn(const Invocation& command);

// Returns the exit code that a shell would report for a wait status, which is 128 + N after signal N.
int exit_code_of(int wait_status);

// Returns the path of a program that is installed in the same folder as the running program.
std::filesystem::path sibling_program(const std::string& name);

}  // namespace tutti
