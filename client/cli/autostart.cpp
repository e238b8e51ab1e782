// `tutti autostart`: prints what makes systemd, cron or scrontab keep an ordinary account's agent running.
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

#include "client/cli/commands.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/suggestion.hpp"
#include "core/formats/toml.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"
#include "core/process/spawn.hpp"
#include "core/report/json.hpp"

namespace tutti::cli {
namespace {

using boost::algorithm::replace_all_copy;

constexpr std::string_view systemd_template =
    R"(# Save this as ~/.config/systemd/user/tutti-agent-{name}.service
[Unit]
Description=Tutti agent for the cluster {name}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
KillMode=process
Restart=on-failure
RestartSec=10

[Install]
WantedBy=default.target
)";

constexpr std::string_view cron_template =
    R"(# Starts Tutti's agent for the cluster {name}, unless it is running.
* * * * * {command} --detach
)";

constexpr std::string_view scrontab_template =
    R"(# Runs Tutti's agent for the cluster {name}. Add the partition, QOS and time that the site has for such jobs.
#SCRON --job-name=tutti-agent-{name}
#SCRON --open-mode=append
* * * * * {command}
)";

// These run with few variables, so the agent is given those by which this shell finds the batch system.
std::vector<std::string> agent_command_for(const std::filesystem::path& file) {
  std::vector<std::string> words{"/usr/bin/env"};
  for (const char* name : {"PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "FLUX_URI"}) {
    if (const std::string value = environment(name); !value.empty())
      words.push_back(fmt::format("{}={}", name, value));
  }
  words.insert(words.end(), {sibling_program("tutti-agent"), "--config", file});
  for (const std::string& word : words) {
    if (printable(word) != word)
      throw InputError(fmt::format("{} has a control character, which cannot go on one line", excerpt(word)));
  }
  return words;
}

// cron ends a command at a % unless a backslash precedes it, and then removes that backslash.
std::string quoted_for_cron(const std::string& word) {
  return replace_all_copy(quoted_for_shell(word), "%", R"('\%')");
}

std::string quoted_for_systemd(std::string word) {
  for (const auto& [plain, escaped] :
       {std::pair{R"(\)", R"(\\)"}, {R"(")", R"(\")"}, {"%", "%%"}, {"$", "$$"}})
    boost::algorithm::replace_all(word, plain, escaped);
  return '"' + word + '"';
}

ExitStatus print_autostart(const Arguments& arguments) {
  constexpr std::array templates{systemd_template, cron_template, scrontab_template};
  const std::array<std::function<std::string(const std::string&)>, 3> quoting{
      quoted_for_systemd, quoted_for_cron, quoted_for_shell};
  const std::size_t kind = parse_choice(arguments.operands[0], word_list("systemd", "cron", "scrontab"));
  const auto file = std::filesystem::absolute(arguments.operands[1]).lexically_normal();
  const Value settings = read_toml_file(file);
  if (settings.find("source") == nullptr) settings.fail("this is not an agent's file; give one from agents/");
  const Value& name = settings.at("name");
  if (!is_plain_name(name.as_text())) name.fail("name may hold up to 64 letters, digits, '_' and '-'");

  std::vector<std::string> words = agent_command_for(file);
  std::ranges::transform(words, words.begin(), quoting.at(kind));
  const std::string command = fmt::to_string(fmt::join(words, " "));
  constexpr std::size_t longest_for_cron = 980;
  if (templates.at(kind) == cron_template && command.size() > longest_for_cron)
    throw InputError(
        "cron takes lines of 1,000 characters; run this with a shorter PATH that still has the batch system");
  const std::string text = fmt::format(fmt::runtime(templates.at(kind)), fmt::arg("name", name.text),
                                       fmt::arg("command", command));
  if (arguments.has("json")) {
    print_json(report::JsonObject().add("text", text));
  } else {
    fmt::print("{}", text);
  }
  return ExitStatus::done;
}

}  // namespace

Command autostart_command() {
  return {.name = "tutti autostart",
          .operands = "systemd|cron|scrontab AGENT_FILE",
          .summary = "Print what keeps your own agent running after a logout or a restart",
          .details =
              "It prints a unit for `systemctl --user`, or lines for a crontab or a scrontab, and installs "
              "nothing.\n"
              "Run it in a shell in which the batch system's commands work, since it copies that PATH.",
          .options = {json_option()},
          .example = "(crontab -l; tutti autostart cron ~/tutti/agents/north.toml) | crontab -",
          .run = print_autostart};
}

}  // namespace tutti::cli
