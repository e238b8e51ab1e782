// Reads the nodes, partitions and licences in a slurm.conf, and ignores its other settings.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/match/cluster_spec.hpp"

namespace tutti {

// Returns the text of a file that an Include line names, or throws InputError.
using IncludeReader = std::function<std::string(const std::filesystem::path&)>;

// `path` names the text in messages, and its folder is where included files are. Throws InputError.
ClusterSpec read_slurm_conf(std::string_view text, const std::filesystem::path& path,
                            const IncludeReader& read_include);

}  // namespace tutti
