#include <fmt/core.h>
#include <sys/prctl.h>

#include <exception>
#include <filesystem>
#include <string_view>

#include "agent/shepherd/shepherd.hpp"

int main(int argc, char** argv) {
  const std::string_view word = argc == 2 ? argv[1] : "";
  if (word == "--version") {
    fmt::print("tutti-shepherd {}\n", TUTTI_VERSION);
    return 0;
  }
  if (word.empty() || word.starts_with('-')) {
    fmt::print(
        "Usage: tutti-shepherd FOLDER\n\nRuns one part of a job. tutti-agent starts it; people need not.\n");
    return word == "--help" ? 0 : 2;
  }
  try {
    ::prctl(PR_SET_NAME, "tutti-shepherd");
    std::filesystem::current_path(word);
    return tutti::agent::Shepherd().run();
  } catch (const std::exception& error) {
    fmt::print(stderr, "tutti-shepherd: {}: {}\n", word, error.what());
    return 1;
  }
}
