// Runs the programs of the batch systems that tests start.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

// Says which of the programs is not on PATH, if any.
std::optional<std::string> find_missing(const Words& programs);

// Returns the command's output, trimmed. Throws if it fails.
std::string run_checked(const Words& command, Variables env = {}, const std::string& input = "");

// The command line that runs `command` as the first process of new PID, mount, UTS and IPC namespaces. All
// that runs there ends with the test, or when that command line gets SIGKILL.
Words in_namespaces_of_its_own(Words command);

// Throws, with the end of the log, if the condition does not come true.
void await_site(const std::string& what, const std::filesystem::path& log,
                const std::function<bool()>& condition);

}  // namespace tutti::test
