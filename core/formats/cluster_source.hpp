// Builds a cluster's resource graph from its source, which is a shorthand such as "16x32" or a file that
// describes the cluster.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/match/resource_graph.hpp"

namespace tutti {

// Whether the source is NODESxCORES or NODESxCORESxGPUS, and therefore not the name of a file.
bool is_cluster_shorthand(std::string_view source);

// The hosts of a shorthand are named `host_prefix` and a number. A file may be Flux R, JGF, Flux TOML or
// slurm.conf, and its content tells which. The `licenses` are added to any that the file has. Throws
// InputError.
std::shared_ptr<const ResourceGraph> load_cluster(const std::string& source, std::string_view host_prefix,
                                                  const std::filesystem::path& relative_to = {},
                                                  const Amounts& licenses = {});

}  // namespace tutti
