#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/match/resource_graph.hpp"

namespace tutti {

// Is it NODESxCORES or NODESxCORESxGPUS, and so not the name of a file?
bool is_cluster_shorthand(std::string_view source);

// A shorthand, whose hosts are named by the prefix, or a file in Flux R, JGF, Flux TOML or slurm.conf, told
// apart by content. Throws InputError.
std::shared_ptr<const ResourceGraph> load_cluster(const std::string& source, std::string_view host_prefix,
                                                  const std::filesystem::path& relative_to = {});

}  // namespace tutti
