// The nodes and partitions in a slurm.conf. Its other settings are passed over.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/match/cluster_spec.hpp"

namespace tutti {

// Gives the text of a file that another includes, or throws InputError.
using IncludeReader = std::function<std::string(const std::filesystem::path&)>;

// `path` names the text in messages, and its folder is where included files are. Throws InputError.
ClusterSpec read_slurm_conf(std::string_view text, const std::filesystem::path& path,
                            const IncludeReader& read_include);

// Of a node's generic resources, here or in sinfo: "gpu:a100:4(S:0-1),gpu:2,mps:400" has 6.
std::int64_t gpus_in_gres(std::string_view gres);

}  // namespace tutti
