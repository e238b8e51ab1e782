#include <fmt/core.h>
#include <sys/prctl.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <string_view>

#include "agent/shepherd/node_shepherd.hpp"
#include "agent/shepherd/retry.hpp"
#include "agent/shepherd/shepherd.hpp"
#include "agent/shepherd/transfer.hpp"
#include "core/stream/sockets.hpp"

namespace {

int run_shepherd(int argc, char** argv) {
  const bool on_node = argc > 2 && std::string_view(argv[1]) == "--node";
  const std::string_view word = argc == 2 || on_node ? argv[1] : "";
  if (word == "--version") {
    fmt::print("tutti-shepherd {}\n", TUTTI_VERSION);
    return 0;
  }
  if (argc == 4 && std::string_view(argv[1]) == "--owns") {
    tutti::agent::print_if_own_connection(argv[2], argv[3]);
    return 0;
  }
  if (argc == 3 && std::string_view(argv[1]) == "--reaches") {
    tutti::stream::dial(argv[2], {}, tutti::Seconds{3});
    return 0;
  }
  if (word == "--transfer") return tutti::agent::run_transfer();
  if (word == "--clock") {
    fmt::print("{:.6f}\n",
               std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
    return 0;
  }
  if (!on_node && (word.empty() || word.starts_with('-'))) {
    fmt::print(
        "Usage: tutti-shepherd FOLDER\n       tutti-shepherd --node COMMAND...\n       tutti-shepherd "
        "--clock | --transfer | --owns FROM TO | --reaches URL\n\n"
        "Runs one part of a job. tutti-agent starts it; people need not.\n");
    return word == "--help" ? 0 : 2;
  }
  ::prctl(PR_SET_NAME, "tutti-shepherd");
  if (on_node) return tutti::agent::run_node_shepherd({argv + 2, argv + argc});
  tutti::agent::retrying([word] { std::filesystem::current_path(word); });
  return tutti::agent::Shepherd().run();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_shepherd(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tutti-shepherd: %s: %s\n", argc > 1 ? argv[1] : "", error.what());
    return 1;
  }
}
