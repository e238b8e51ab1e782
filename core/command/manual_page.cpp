#include "core/command/manual_page.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

namespace tutti {
namespace {

std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "'", "\\(aq");
  boost::replace_all(text, "`", "\\(ga");
  boost::replace_all(text, "\n", "\n\\&");
  return "\\&" + text;
}

std::string roff_body(const Command& command, const std::vector<Option>& options) {
  auto text = fmt::format("\\fB{}\\fR [OPTIONS] {}\n.PP\n{}.\n", roff(command.name), roff(command.operands),
                          roff(command.summary));
  if (!command.details.empty())
    text +=
        fmt::format(".PP\n{}{}\n.fi\n", command.subcommands.empty() ? "" : ".nf\n", roff(command.details));
  for (const auto& option : options) {
    const auto letter = option.letter == 0 ? "" : fmt::format("-{}, ", option.letter);
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(letter + "--" + option.name),
                        roff(option.value), roff(option.help));
  }
  return text + fmt::format(".PP\nExample:\n.RS\n.EX\n{}\n.EE\n.RE\n", roff(command.example));
}

}  // namespace

std::string manual_page(const Command& program) {
  auto page =
      fmt::format(".TH {0} 1 \"\" \"Tutti {1}\"\n.SH NAME\n{0} \\- {2}\n.SH DESCRIPTION\n{3}", program.name,
                  program_version(), roff(program.summary), roff_body(program, all_options(program)));
  if (!program.subcommands.empty()) page += ".SH COMMANDS\n";
  for (const auto& command : program.subcommands)
    page += fmt::format(".SS {}\n{}", last_word(command), roff_body(command, command.options));
  return page +
         ".SH SEE ALSO\ntutti(1), tutti\\-broker(1), tutti\\-agent(1), and the manual, which Debian's "
         "package puts in /usr/share/doc/tutti\n";
}

}  // namespace tutti
