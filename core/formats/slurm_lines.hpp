// Parses the syntax of slurm.conf: comments, continued lines, Include, and Key=Value pairs.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/formats/slurm_conf.hpp"

namespace tutti {

// The Key=Value pairs of one line, with the keys in lower case.
using SlurmSettings = std::map<std::string, std::string, std::less<>>;

// Throws InputError.
SlurmSettings parse_slurm_settings(std::string_view line);

// Calls `visit(first key in lower case, whole line, "FILE:LINE")` for each line, including the lines of
// included files. If `visit` throws InputError, "FILE:LINE" is put in front of the message.
using SlurmLineVisitor = std::function<void(const std::string&, std::string_view, const std::string&)>;
void each_slurm_line(std::string_view text, const std::filesystem::path& path,
                     const IncludeReader& read_include, const SlurmLineVisitor& visit);

}  // namespace tutti
