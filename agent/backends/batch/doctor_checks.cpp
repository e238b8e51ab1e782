#include "agent/backends/batch/doctor_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/batch/diagnoses.hpp"
#include "agent/backends/batch/site_command.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"
#include "core/process/child_process.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

// Prints the node's clock, and then a word for each thing that works: the files $1 and $3 are there, the
// program $2 runs, and it reaches $4.
constexpr const char* node_probe =
    R"(date +%s; test -e "$1" && echo spool; "$2" --version >/dev/null 2>&1 && echo shepherd; )"
    R"(test -e "$3" && echo scratch; "$2" --reaches "$4" >/dev/null 2>&1 && echo agent; true)";

void check_a_node(BatchSystem& batch_system, const BackendConfig& config, const DoctorContext& context,
                  DoctorReport& report) {
  const Account& account = *context.test_account;
  const Instant asked = net::wall_clock();
  std::string answer;
  try {
    answer = batch_system.run_on_a_node(shell_command(node_probe, {*context.spool_probe, config.shepherd,
                                                                   context.scratch_probe, context.node_url}),
                                        account);
  } catch (const SiteError& error) {
    return report.add("node", Status::warning,
                      fmt::format("a trial job as {} did not run: {}", account.name, error.what()),
                      "see that the account may run jobs, and check again when a node is free");
  }
  const std::vector<std::string_view> lines = split(answer, '\n');
  const auto add = [&](const char* check, bool passed, const std::string& statement, const char* remedy) {
    report.add(check, passed ? Status::ok : Status::failed,
               fmt::format("on a compute node, {}: {}", statement, passed ? "yes" : "no"),
               passed ? "" : remedy);
  };
  add("shared spool", std::ranges::count(lines, "spool") > 0, account.name + " reaches the spool",
      "set spool to a directory that the nodes mount at the same path, and let every mapped account pass "
      "through its parents");
  add("shared shepherd", std::ranges::count(lines, "shepherd") > 0, account.name + " can run the shepherd",
      "copy a tutti-shepherd that suits the nodes, such as the tarball's, to where they can run it, and set "
      "shepherd to that path");
  if (!context.scratch_probe.empty()) {
    add("shared scratch", std::ranges::count(lines, "scratch") > 0, account.name + " reaches its scratch",
        "set scratch to a directory that the nodes mount at the same path");
  }
  if (!context.node_url.empty() && std::ranges::count(lines, "shepherd") > 0) {
    add("node-listen", std::ranges::count(lines, "agent") > 0, "this host answers at " + context.node_url,
        "set node-listen to the name or address by which the nodes reach this host");
  }
  const Time node_time{Seconds{parse_digits(answer.substr(0, answer.find('\n'))).value_or(0)}};
  report.diagnoses.push_back(node_clock_diagnosis(node_time, asked));
}

// The trial job tests only one account, so the others are tested from this host.
void check_access_to_spool(const BackendConfig& config, const Account& test_account, DoctorReport& report) {
  for (const auto& [user, name] : config.ledger.accounts) {
    const std::optional<Account> account = find_account(name);
    if (!account || account->uid == test_account.uid || can_enter(*account, config.spool)) continue;
    report.add("shared spool", Status::failed, name + " cannot reach the spool",
               "let every mapped account pass through its parents");
  }
}

}  // namespace

void check_batch_system(BatchSystem& batch_system, const BackendConfig& config, const DoctorContext& context,
                        DoctorReport& report) {
  const bool answers = report.attempt(
      "scheduler",
      "if that gives no cause, see that it runs, that source names it, and that its commands are on PATH or "
      "its API is in reach",
      [&] {
        const std::size_t nodes = batch_system.read_state({}, {.everything = true}).cluster.nodes.size();
        return fmt::format("{}, with {} nodes", batch_system.version(), nodes);
      });
  if (!answers) return;
  for (Diagnosis& diagnosis : batch_system.diagnose()) report.diagnoses.push_back(std::move(diagnosis));
  if (config.ledger.guarantee == Guarantee::reserved && !config.ledger.granted) {
    report.attempt("privilege", "holds = \"placeholder\" needs none, and nor does holds = \"granted\"", [&] {
      batch_system.check_right_to_reserve();
      return "this account can reserve nodes";
    });
  }
  if (!context.spool_probe || !context.test_account) return;
  check_a_node(batch_system, config, context, report);
  check_access_to_spool(config, *context.test_account, report);
}

}  // namespace tutti::agent
