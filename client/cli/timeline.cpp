#include "client/cli/timeline.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"
#include "core/process/files.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/federation_requests.hpp"

namespace tutti::cli {
namespace {

int terminal_width() {
  if (const auto columns = parse_digits(environment("COLUMNS")))
    return static_cast<int>(std::min<std::int64_t>(*columns, 1000));
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// --start is the picture's, not the job's.
JobContext timeline_job_context(Arguments arguments) {
  arguments.options.erase("start");
  return job_context(arguments);
}

ExitStatus draw_timeline(const Arguments& arguments) {
  refuse_overwriting(arguments, "svg", arguments.operands);
  std::optional<JobFile> file;
  if (!arguments.operands.empty()) file = load_job(arguments.operands[0], timeline_job_context(arguments));

  auto broker = connect_to_broker(arguments);
  const report::Timeline timeline = read_timeline(
      broker, arguments, file ? std::optional{resolve_queue_and_bank(*file, broker)} : std::nullopt);
  if (file && timeline.windows.empty())
    print_notice("there is no window for this job; `tutti windows` says why");
  if (!timeline.windows.empty() && timeline.windows.front().start >= timeline.span.end)
    print_notice("this job's first window is past --end, at " +
                 local_time_text(timeline.windows.front().start));
  if (arguments.has("svg")) write_output(arguments.text("svg"), draw_svg(timeline));
  if (arguments.has("json")) print_json(timeline);
  if (!arguments.has("svg") && !arguments.has("json")) print_timeline(timeline);
  return ExitStatus::done;
}

}  // namespace

void print_timeline(const report::Timeline& timeline) {
  const bool colour =
      isatty(STDOUT_FILENO) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  fmt::print("{}", draw_text(timeline, terminal_width(), colour));
}

Command timeline_command() {
  return {.name = "tutti timeline",
          .operands = "[FILE]",
          .summary = "Draw the clusters' bookings against time",
          .details =
              "Each cluster has a row for how full it is, one for its site's own load and drains, and its "
              "bookings\n"
              "by job. With a job FILE, that job's windows are drawn below.",
          .options = {{"start", "TIME", "from then; default now"},
                      {"end", "TIME", "until then; default past the last booking"},
                      {"cluster", "NAME", "only this cluster; may be repeated"},
                      duration_flag(),
                      {"svg", "FILE", "write SVG instead; - is standard output"},
                      json_option(),
                      config_option()},
          .example = "tutti timeline --end +12h coupled.yaml",
          .run = draw_timeline};
}

}  // namespace tutti::cli
