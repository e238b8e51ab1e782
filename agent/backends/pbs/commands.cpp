#include "agent/backends/pbs/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "agent/backends/batch/site_command.hpp"
#include "agent/backends/pbs/reasons.hpp"
#include "core/formats/file.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::ptrdiff_t most_jobs_in_a_call = 500;

// qstat exits with the low byte of the server's error for a job that is unknown, finished or another user's,
// and lists the rest all the same.
constexpr std::array<int, 3> some_jobs_not_shown{15001 & 0xff, 15139 & 0xff, 15007 & 0xff};

}  // namespace

PbsCommands::PbsCommands(std::string conf, Seconds timeout, const std::stop_token& stop)
    : conf_(std::move(conf)), timeout_(timeout), stop_(stop) {
  const char* inherited = std::getenv("PBS_CONF_FILE");
  if (conf_.empty()) conf_ = inherited != nullptr ? inherited : "/etc/pbs.conf";
}

std::filesystem::path PbsCommands::program(const std::string& name) const try {
  const std::string text = read_file(conf_, mebibyte);
  std::filesystem::path folder;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && trimmed(line.substr(0, equals)) == "PBS_EXEC")
      folder = trimmed(line.substr(equals + 1));
  }
  if (folder.empty()) throw InputError(conf_ + " has no line with PBS_EXEC, the folder of PBS's programs");
  if (!is_directory(folder / "bin"))
    throw InputError(
        fmt::format("{}: PBS_EXEC is {}, which has no folder bin", conf_, excerpt(folder.string())));
  return folder / "bin" / name;
} catch (const InputError& error) {
  throw SiteError(
      std::string(error.what()) + "; set source to pbs:PATH, with the path of the site's pbs.conf",
      SiteError::Kind::unanswered);
}

std::string PbsCommands::run(std::vector<std::string> argv, const std::optional<Account>& user,
                             std::string_view input) const {
  const bool lists_jobs = argv.front() == "qstat";
  Invocation command{
      .argv = std::move(argv), .env = login_environment(user.value_or(Account{})), .account = user};
  command.env["PATH"] = program("").string() + ':' + command.env["PATH"];
  command.env["PBS_CONF_FILE"] = conf_;
  command.env["TZ"] = "UTC";
  command.env["LANG"] = "C";
  try {
    return run_site_command(command, {timeout_, stop_}, input,
                            lists_jobs ? std::span<const int>(some_jobs_not_shown) : std::span<const int>{});
  } catch (const SiteError& error) {
    throw classify_pbs_error(error);
  }
}

// With -E, qstat asks for all the jobs in one request. With -w it escapes line breaks, so that no job's
// variables can pass for another job.
std::vector<PbsObject> PbsCommands::jobs(const std::vector<std::string>& ids,
                                         const std::optional<Account>& user, bool from_history) const {
  std::vector<PbsObject> found;
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = first + std::min(ids.end() - first, most_jobs_in_a_call);
    std::vector<std::string> argv{"qstat", "-f", "-w", "-E"};
    if (from_history) argv.emplace_back("-x");
    argv.insert(argv.end(), std::exchange(first, last), last);
    std::ranges::move(read_pbs_objects(run(std::move(argv), user), "Job Id:"), std::back_inserter(found));
  }
  return found;
}

// Without -f, qsub would leave a daemon behind. Without -r n, PBS would run the job again, alone, after a
// node has failed.
std::vector<std::string> qsub_command(const std::string& name, Seconds walltime, const std::string& output,
                                      const std::string& errors) {
  return {
      "qsub", "-f",      "-N", name,   "-r", "n",    "-m", "n",
      "-S",   "/bin/sh", "-o", output, "-e", errors, "-l", "walltime=" + std::to_string(walltime.count())};
}

}  // namespace tutti::agent
