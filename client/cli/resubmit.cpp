// `tutti resubmit`.
#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/submission_report.hpp"
#include "client/cli/terminal.hpp"
#include "core/requests/job_selection.hpp"
#include "core/requests/resubmission.hpp"

namespace tutti::cli {
namespace {

ExitStatus resubmit(const Arguments& arguments) {
  auto broker = connect_to_broker(arguments);
  std::vector<Rerun> reruns = prepare_reruns(broker, arguments);
  if (arguments.has("dry-run")) {
    const std::vector<JobSpec> jobs = descriptions_of(std::move(reruns));
    arguments.has("json") ? print_json(jobs) : void(std::ranges::for_each(jobs, print_job_spec));
    return ExitStatus::done;
  }

  catch_interrupts();
  broker.interrupt_when(interrupted);
  Resubmission resubmission(broker, arguments.text("key"));
  const auto doubt = resubmission.send(reruns);
  return conclude_submission(broker, resubmission.submission, doubt, arguments);
}

std::vector<Option> resubmit_options() {
  std::vector<Option> options =
      selector_options({{"set-name", "NAME", "the new jobs' name"},
                        {"set-label", "KEY=VALUE", "a label for the new jobs; may be repeated"}});
  for (Option& option : job_flags(PartFlags::change, {{"wait", "", "wait until the jobs have ended"},
                                                      key_flag(),
                                                      {"dry-run", "", "only show what would be submitted"},
                                                      json_option(),
                                                      config_option()})) {
    if (option.name != "name" && option.name != "label" && option.name != "array")
      options.push_back(std::move(option));
  }
  return options;
}

}  // namespace

Command resubmit_command() {
  return {
      .name = "tutti resubmit",
      .operands = "[ID...]",
      .summary = "Submit jobs again, and print the new ids",
      .details =
          "Members keep their indexes, and those of one array become one new array. Jobs that are "
          "resubmitted\n"
          "together depend on each other's reruns. The options from --set-name on override the descriptions.",
      .options = resubmit_options(),
      .example = "tutti resubmit '41[]' --state failed,timeout -t 4h",
      .run = resubmit};
}

}  // namespace tutti::cli
