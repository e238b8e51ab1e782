#include <fmt/core.h>
#include <sys/prctl.h>

#include <boost/algorithm/hex.hpp>
#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <span>
#include <string>
#include <thread>

#include "agent/shepherd/folder_channel.hpp"
#include "agent/shepherd/node_shepherd.hpp"
#include "agent/shepherd/remote_channel.hpp"
#include "agent/shepherd/retry.hpp"
#include "agent/shepherd/shepherd.hpp"
#include "agent/shepherd/site_tasks.hpp"
#include "agent/shepherd/transfer.hpp"
#include "core/stream/sockets.hpp"

namespace {

using namespace tutti::agent;

constexpr const char* usage = R"(Usage: tutti-shepherd FOLDER
       tutti-shepherd --remote URL NODES FOLDER
       tutti-shepherd --node COMMAND... | --node-of FOLDER COMMAND...
       tutti-shepherd --clock | --transfer | --owns FROM TO | --reaches URL | --copy FROM TO
       tutti-shepherd --sleep SECONDS | --signal-tasks VARIABLE NAME=VALUE SIGNAL

Runs one part of a job. tutti-agent starts it; people need not.
)";

// The command must not inherit the ticket.
std::string take_variable(const char* name) {
  const char* given = std::getenv(name);
  if (given == nullptr) throw std::runtime_error(fmt::format("{} is not set", name));
  std::string value = given;
  ::unsetenv(name);
  return value;
}

int run_remote(const std::string& url, const std::string& nodes, const std::filesystem::path& folder) {
  EventWaiter events;
  RemoteChannel channel(
      {url, tutti::decode<ShepherdTicket>(boost::algorithm::unhex(take_variable("TUTTI_TICKET"))),
       std::stoll(take_variable("TUTTI_NODE_INDEX")), std::stoll(nodes), folder});
  return Shepherd(events, channel).run();
}

int run_in_folder(const std::filesystem::path& folder) {
  retrying([&] { std::filesystem::current_path(folder); });
  FolderChannel channel;
  EventWaiter events;
  return Shepherd(events, channel).run();
}

// Returns nothing if the words are not those of a helper.
std::optional<int> run_helper(const std::string& option, std::span<const std::string> words) {
  if (option == "--version" && words.empty()) {
    fmt::print("tutti-shepherd {}\n", TUTTI_VERSION);
  } else if (option == "--clock" && words.empty()) {
    fmt::print("{:.6f}\n",
               std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  } else if (option == "--owns" && words.size() == 2) {
    print_if_own_connection(words[0], words[1]);
  } else if (option == "--reaches" && words.size() == 1) {
    tutti::stream::dial(words[0], {}, tutti::Seconds{3});
  } else if (option == "--copy" && words.size() == 2) {
    using enum std::filesystem::copy_options;
    std::filesystem::copy(words[0], words[1], recursive | overwrite_existing);
  } else if (option == "--sleep" && words.size() == 1) {
    std::this_thread::sleep_for(tutti::Seconds{std::stoi(words[0])});
  } else if (option == "--signal-tasks" && words.size() == 3) {
    return signal_site_tasks(words[0], words[1], words[2]) ? 0 : 1;
  } else if (option == "--transfer" && words.empty()) {
    return run_transfer();
  } else {
    return std::nullopt;
  }
  return 0;
}

int run_shepherd(int argc, char** argv) {
  const std::string first = argc > 1 ? argv[1] : "";
  const std::vector<std::string> rest(argv + std::min(argc, 2), argv + argc);
  if (const auto status = run_helper(first, rest)) return *status;
  ::prctl(PR_SET_NAME, "tutti-shepherd");
  if (first == "--node" && !rest.empty()) return run_node_shepherd(rest, std::nullopt);
  if (first == "--node-of" && rest.size() > 1)
    return run_node_shepherd({rest.begin() + 1, rest.end()}, rest[0]);
  if (first == "--remote" && rest.size() == 3) return run_remote(rest[0], rest[1], rest[2]);
  if (!first.empty() && !first.starts_with('-') && rest.empty()) return run_in_folder(first);
  fmt::print("{}", usage);
  return first == "--help" && rest.empty() ? 0 : 2;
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
