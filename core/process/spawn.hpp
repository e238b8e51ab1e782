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
  Variables env;                  // all that it gets
  std::filesystem::path directory = "/";  // entered before becoming `account`
  std::optional<Account> account;         // needs root, unless it is this process's own
  bool own_session = false;               // otherwise it leads a process group in this one

  // Descriptors. The streams default to /dev/null.
  int input = -1;
  int output = -1;
  int errors = -1;
  int program = -1;  // to run instead of looking one up
};

// Returns once the program is running, with default signal handling and no other descriptors. Throws
// std::system_error if it could not be run.
pid_t spawn(const Invocation& command);

// What a shell would report for a wait status: 128 + N after signal N.
int exit_code_of(int wait_status);

// A program that is installed in the same folder as the running one.
std::filesystem::path sibling_program(const std::string& name);

}  // namespace tutti
