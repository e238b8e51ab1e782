#include "agent/backends/slurm/descriptor.hpp"

#include "agent/backends/batch/batch_descriptor.hpp"
#include "agent/backends/slurm/slurm.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// The source is the path of slurm.conf, or nothing for the host's default.
void read_slurm_source(const std::string& text, const std::filesystem::path& folder, BackendConfig& config) {
  if (trimmed(text).empty()) return;
  config.site = (folder / trimmed(text)).lexically_normal();
  if (!std::filesystem::is_regular_file(config.site)) throw InputError("there is no file " + config.site);
}

}  // namespace

BackendDescriptor slurm_descriptor() {
  return batch_descriptor({.name = "slurm",
                           .source_prefix = "slurm:",
                           .overhead = slurm_overhead,
                           .poll_interval = slurm_poll_interval,
                           .has_reservations = true,
                           .read_source = &read_slurm_source,
                           .make = &make_slurm});
}

}  // namespace tutti::agent
