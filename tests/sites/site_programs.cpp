#include "tests/sites/site_programs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"

namespace tutti::test {

std::optional<std::string> find_missing(const Words& programs) {
  for (const std::string& program : programs) {
    if (execute({"sh", "-c", "command -v " + program}).exit_code != 0) return program + " is not installed";
  }
  return {};
}

std::string run_checked(const Words& command, Variables env, const std::string& input) {
  env.merge(test_environment());
  const ProcessResult finished =
      ChildProcess({.argv = command, .env = std::move(env)}).finish(input, {Seconds{120}});
  if (finished.exit_code != 0)
    throw std::runtime_error(
        fmt::format("{}: {}{}", fmt::join(command, " "), finished.output, finished.errors));
  return std::string(trimmed(finished.output));
}

Words in_namespaces_of_its_own(Words command) {
  command.insert(command.begin(), {"setpriv", "--pdeathsig", "KILL", "unshare", "--pid", "--mount", "--uts",
                                   "--ipc", "--fork", "--kill-child", "--mount-proc"});
  return command;
}

void await_site(const std::string& what, const std::filesystem::path& log,
                const std::function<bool()>& condition) {
  constexpr std::size_t most_shown = 16 << 10;
  const auto deadline = std::chrono::steady_clock::now() + Seconds{90};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      const std::string said = read_file(log, 256 * mebibyte);
      throw std::runtime_error(fmt::format("gave up waiting for {}\n{}", what,
                                           said.substr(said.size() - std::min(said.size(), most_shown))));
    }
    std::this_thread::sleep_for(Millis{100});
  }
}

}  // namespace tutti::test
