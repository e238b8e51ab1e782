#include "agent/backends/table/table.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "core/model/text.hpp"
#include "descriptors.inc"  // written by CMake; includes the descriptor.hpp of each back end's folder

namespace tutti::agent {

std::span<const BackendDescriptor> all_backends() {
  static const std::vector<BackendDescriptor> table{
      local_descriptor(), slurm_descriptor(), flux_descriptor(), pbs_descriptor(), kubernetes_descriptor(),
  };
  return table;
}

const BackendDescriptor& backend_for_source(std::string_view source) {
  const auto length_matched = [lower = lower_case(source)](const BackendDescriptor& backend) {
    return lower.starts_with(backend.source_prefix) ? std::ssize(backend.source_prefix) : -1;
  };
  return *std::ranges::max_element(all_backends(), {}, length_matched);
}

}  // namespace tutti::agent
