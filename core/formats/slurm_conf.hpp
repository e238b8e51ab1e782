// Reads the nodes and partitions in a slurm.conf, and ignores its other settings.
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

// Counts the GPUs in a node's Gres, as slurm.conf or sinfo gives it. For example,
// "gpu:a100:4(S:0-1),gpu:2,mps:400" has 6.
std::int64_t gpus_in_gres(std::string_view gres);

}  // namespace tutti
