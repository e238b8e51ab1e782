#include "core/formats/script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/formats/sbatch.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {

bool looks_like_script(std::string_view text) {
  return trimmed(text).starts_with("#!") || text.starts_with("#SBATCH") ||
         text.find("\n#SBATCH") != std::string_view::npos;
}

JobSpec read_script(std::string_view text, std::string_view origin, Instant now,
                    std::vector<std::string>& notes) {
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{}: a script must be text; save it as UTF-8", origin));
  }
  auto script = boost::replace_all_copy(std::string(text), "\r\n", "\n");
  if (script.find('\n') == std::string::npos) std::ranges::replace(script, '\r', '\n');

  JobSpec job = read_sbatch(script, origin, now, notes);
  script.erase(0, script.find_first_not_of(" \t\n"));
  if (!script.starts_with("#!")) script.insert(0, "#!/bin/sh\n");
  for (PartSpec& part : job.parts) part.launch.script = script;
  return job;
}

}  // namespace tutti
