// The syntax of slurm.conf: comments, continued lines, Include, and Key=Value pairs.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/formats/slurm_conf.hpp"

namespace tutti {

// By key, in lower case.
using SlurmSettings = std::map<std::string, std::string, std::less<>>;

// Throws InputError.
SlurmSettings parse_slurm_settings(std::string_view line);

// Calls `visit(first key in lower case, whole line, "FILE:LINE")` for each line, through included files. An
// InputError from it gets the place put in front.
using SlurmLineVisitor = std::function<void(const std::string&, std::string_view, const std::string&)>;
void each_slurm_line(std::string_view text, const std::filesystem::path& path,
                     const IncludeReader& read_include, const SlurmLineVisitor& visit);

}  // namespace tutti
