#include "client/cli/submission_report.hpp"

#include <fmt/core.h>

#include <system_error>

#include "client/cli/connect.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/job_wait.hpp"
#include "client/cli/terminal.hpp"

namespace tutti::cli {
namespace {

void print_ids(const Submission& submission, const Arguments& arguments, bool all_known) {
  if (arguments.has("each-file")) {
    print_json_text(submission.outcomes_json() + '\n');
  } else if (!arguments.has("json")) {
    for (const JobId id : submission.accepted_ids()) fmt::print("{}\n", id);
  } else if (all_known) {
    print_json(submission.accepted_ids());
  }
  flush_output();
}

// The ids alone say which file got which only when every file got one.
void explain_each_file(const std::vector<Submission::Entry>& entries) {
  for (const auto& [file, id, refusal, members, view] : entries) {
    if (id)
      print_notice(fmt::format("{}: submitted as {} {}{}", file, members > 0 ? "array" : "job", *id,
                               members > 0 ? "[]" : ""));
    if (refusal) print_notice(file.empty() ? refusal->text : fmt::format("{}: {}", file, refusal->text));
    if (!id && !refusal) print_notice(file + ": may or may not have been submitted");
  }
}

ExitStatus worst_refusal(const std::vector<Submission::Entry>& entries) {
  auto status = ExitStatus::done;
  for (const auto& entry : entries) {
    if (entry.refusal) status = std::max(status, exit_status_of(entry.refusal->kind));
  }
  return status;
}

ExitStatus wait_for_accepted(client::BrokerClient& broker, const Submission& submission) {
  client::ListJobs filter{.all = true};
  for (const auto& entry : submission.entries()) {
    const auto members = entry.members > 0 ? std::optional{client::JobReference::every_index} : std::nullopt;
    if (entry.id) filter.selector.jobs.push_back({*entry.id, members});
  }
  return filter.selector.empty() ? ExitStatus::done : wait_for_jobs(broker, filter);
}

}  // namespace

Option key_flag() { return {"key", "KEY", "repeating the command with this key makes no job twice"}; }

ExitStatus conclude_submission(client::BrokerClient& broker, const Submission& submission,
                               const std::optional<std::string>& doubt, const Arguments& arguments) {
  if (!submission.all_accepted()) explain_each_file(submission.entries());
  return submission.follow_up([&] {
    print_ids(submission, arguments, !doubt);
    if (doubt) throw std::runtime_error(*doubt);
    restore_interrupts();
    const auto status = worst_refusal(submission.entries());
    return arguments.has("wait") ? std::max(status, wait_for_accepted(broker, submission)) : status;
  });
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

}  // namespace tutti::cli
