#include "core/formats/script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <span>

#include "core/formats/file.hpp"
#include "core/formats/flux_batch.hpp"
#include "core/formats/flux_directives.hpp"
#include "core/formats/pbs.hpp"
#include "core/formats/pbs_directives.hpp"
#include "core/formats/sbatch.hpp"
#include "core/formats/script_needs.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

using ScriptLines = std::span<const std::string_view>;

// A character outside ASCII counts too, since it may stand for a space or a dash.
bool starts_with_option(std::string_view text) {
  text = trimmed(text);
  return !text.empty() && (text[0] == '-' || (text[0] & 0x80) != 0);
}

bool has_options_after(std::string_view marker, std::string_view line) {
  return line.starts_with(marker) && starts_with_option(line.substr(marker.size()));
}

bool has_sbatch_options(std::string_view line) {
  return line.starts_with("#SBATCH") || line.starts_with("#SLURM");
}
bool has_flux_options(std::string_view line) {
  return starts_with_option(after_flux_sentinel(line).value_or(""));
}

struct ScriptDialect {
  std::string_view marker;
  bool (*is_directive)(std::string_view line);
  decltype(&read_sbatch) read;
  std::array<std::string_view, 2> workdir_options;
};

// In the order of preference.
constexpr auto script_dialects = std::to_array<ScriptDialect>({
    {"#SBATCH", has_sbatch_options, read_sbatch, {"--chdir=", "-D"}},
    {"#flux:", has_flux_options, read_flux_batch, {"--cwd=", "cwd"}},
    {"#PBS", is_pbs_directive, read_pbs, {"-d ", "-w"}},
});

// The comments and empty lines before the first command.
ScriptLines header_of(ScriptLines lines) {
  return {lines.begin(), std::ranges::find_if(lines, [](std::string_view line) {
            return !trimmed(line).empty() && trimmed(line)[0] != '#';
          })};
}

const ScriptDialect* first_dialect_in(ScriptLines lines) {
  const auto* found = std::ranges::find_if(script_dialects, [&](const ScriptDialect& dialect) {
    return std::ranges::any_of(lines, dialect.is_directive);
  });
  return found == script_dialects.end() ? nullptr : found;
}

// Lines after a command count only if the header has none, since they may be those of a script that this one
// writes.
const ScriptDialect& dialect_of(ScriptLines lines) {
  for (const auto searched : {header_of(lines), lines}) {
    if (const auto* dialect = first_dialect_in(searched)) return *dialect;
  }
  return script_dialects.front();
}

std::string with_line_feeds(std::string_view text) {
  auto script = boost::replace_all_copy(std::string(without_byte_order_mark(text)), "\r\n", "\n");
  // An editor may end a file of carriage returns with a line feed.
  if (trimmed(script).find('\n') == std::string_view::npos) std::ranges::replace(script, '\r', '\n');
  return script;
}

bool is_markdown_fence(std::string_view line) { return line.starts_with("```") || line.starts_with("~~~"); }

// The fence that comes before the script's first #! line or directive, if there is one.
ScriptLines::iterator opening_fence(ScriptLines lines) {
  const auto start = std::ranges::find_if(lines, [](std::string_view line) {
    return line.starts_with("#!") || (line.starts_with('#') && first_dialect_in({&line, 1}));
  });
  const auto fence = std::find_if(lines.begin(), start, is_markdown_fence);
  return start == lines.end() || fence == start ? lines.end() : fence;
}

// Finds what is wrong with a script, or worth saying about it, outside its own directives.
class ScriptReview {
 public:
  ScriptReview(std::string_view script, std::string_view origin, std::vector<std::string>& notes)
      : script_(script),
        lines_(split(script, '\n')),
        dialect_(dialect_of(lines_)),
        origin_(origin),
        notes_(notes) {}

  [[nodiscard]] const ScriptDialect& dialect() const { return dialect_; }

  void refuse_markdown() const {
    const ScriptLines lines = lines_;
    auto fence = opening_fence(lines) - lines.begin();
    if (fence == std::ssize(lines) && trimmed(script_).ends_with("\n```"))
      fence = std::ranges::count(script_.substr(0, script_.rfind("```")), '\n');
    if (fence == std::ssize(lines)) return;
    throw InputError(fmt::format(
        "{}:{}: this is a Markdown code fence; remove the ``` lines and any text around the script", origin_,
        fence + 1));
  }

  void note_unread_directives() {
    for (const auto& other : script_dialects) {
      if (&other == &dialect_) continue;
      note_first(other.is_directive, fmt::format("the {} lines are not read, because the script has {} lines",
                                                 other.marker, dialect_.marker));
    }
    for (const std::string_view marker : {"#BSUB", "#$", "#COBALT"}) {
      note_first(
          [&](std::string_view line) { return has_options_after(marker, line); },
          fmt::format("{} lines are not read; give these options as #SBATCH, #flux: or #PBS lines", marker));
    }
    for (const auto& dialect : script_dialects) {
      note_first(
          [&](std::string_view line) { return misspells(dialect, line); },
          fmt::format("this line is a comment; to make it a directive, start it with {}", dialect.marker));
    }
  }

  void note_starting_folder(std::span<const PartSpec> parts) {
    const auto remedy =
        fmt::format("give the folder on the cluster with `tutti submit -D DIR`, or with `{} {}DIR`",
                    dialect_.marker, dialect_.workdir_options[0]);
    const auto adrift = std::ranges::find_if(
        parts, [](const PartSpec& part) { return part.launch.workdir.find_first_of("/~") != 0; });
    if (adrift == parts.end()) return;
    const std::string& workdir = adrift->launch.workdir;
    if (!workdir.empty()) {
      const auto text =
          fmt::format("the path {} {}, not where you submit; {}", excerpt(workdir), home_folder_note, remedy);
      if (!note_first([this](std::string_view line) { return names_workdir(line); }, text))
        notes_.push_back(fmt::format("{}: {}", origin_, text));
    } else if (const auto use = first_use_of_submit_folder(script_)) {
      notes_.push_back(fmt::format("{}:{}: the script uses {}, but {}, not where you submit; {}", origin_,
                                   use->line, excerpt(use->text), home_folder_note, remedy));
    }
  }

 private:
  // As "#Flux: -N 4", "#FLUX -N 4" and "#pbs -q long" do.
  static bool misspells(const ScriptDialect& dialect, std::string_view line) {
    const auto name = leading_variable_name(dialect.marker.substr(1));
    if (!line.starts_with('#') || dialect.is_directive(line) ||
        lower_case(line.substr(1, name.size())) != lower_case(name))
      return false;
    line.remove_prefix(1 + name.size());
    return trimmed(line.substr(line.starts_with(':') ? 1 : 0)).starts_with('-');
  }

  [[nodiscard]] bool names_workdir(std::string_view line) const {
    return dialect_.is_directive(line) &&
           std::ranges::any_of(dialect_.workdir_options, [&](std::string_view option) {
             return line.find(option.substr(0, option.find_first_of("= "))) != std::string_view::npos;
           });
  }

  // Adds the note at the first line that matches. Returns whether there is one.
  template <class Predicate>
  bool note_first(Predicate matches, std::string_view text) {
    const auto line = std::ranges::find_if(lines_, matches);
    if (line != lines_.end())
      notes_.push_back(fmt::format("{}:{}: {}", origin_, line - lines_.begin() + 1, text));
    return line != lines_.end();
  }

  std::string_view script_;
  std::vector<std::string_view> lines_;
  const ScriptDialect& dialect_;
  std::string_view origin_;
  std::vector<std::string>& notes_;
};

std::string with_interpreter(std::string_view script) {
  script.remove_prefix(std::min(script.find_first_not_of(" \t\n"), script.size()));
  return fmt::format("{}{}", script.starts_with("#!") ? "" : "#!/bin/sh\n", script);
}

void add_script_features(std::string_view script, std::span<PartSpec> parts) {
  const auto found = backend_features_in(script, parts.front().launch.env);
  for (PartSpec& part : parts) {
    for (const auto& feature : found) {
      if (std::ranges::count(part.features, feature) == 0) part.features.push_back(feature);
    }
  }
}

}  // namespace

bool looks_like_script(std::string_view text) {
  const auto script = with_line_feeds(text);
  const auto all_lines = split(script, '\n');
  const ScriptLines lines = all_lines;
  const auto is_for_sbatch = [](std::string_view line) { return line.starts_with("#SBATCH"); };
  // A job file's opening comment may mention Flux or PBS, so these count only with an option.
  const auto is_for_flux_or_pbs = [](std::string_view line) {
    return has_flux_options(line) || has_options_after("#PBS", trimmed(line));
  };
  return trimmed(script).starts_with("#!") || std::ranges::any_of(lines, is_for_sbatch) ||
         std::ranges::any_of(header_of(lines), is_for_flux_or_pbs) || opening_fence(lines) != lines.end();
}

JobSpec read_script(std::string_view text, std::string_view origin, const Submitter& submitter,
                    std::vector<std::string>& notes, std::string_view workdir) {
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{}: a script must be text; save it as UTF-8", origin));
  }
  const auto script = with_line_feeds(text);
  ScriptReview review(script, origin, notes);
  review.refuse_markdown();

  JobSpec job = review.dialect().read(script, origin, submitter, notes);
  for (PartSpec& part : job.parts) {
    if (part.launch.script.empty()) part.launch.script = with_interpreter(script);
    if (!workdir.empty()) part.launch.workdir = workdir;
  }
  add_script_features(script, job.parts);
  review.note_unread_directives();
  if (workdir.empty()) review.note_starting_folder(job.parts);
  return job;
}

}  // namespace tutti
