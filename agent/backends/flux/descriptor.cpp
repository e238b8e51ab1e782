#include "agent/backends/flux/descriptor.hpp"

#include "agent/backends/batch/batch_descriptor.hpp"
#include "agent/backends/flux/flux.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// The source is the instance's URI, or nothing for the default instance.
void read_flux_source(const std::string& text, const std::filesystem::path& /*folder*/,
                      BackendConfig& config) {
  config.site = trimmed(text);
}

}  // namespace

BackendDescriptor flux_descriptor() {
  return batch_descriptor({.name = "flux",
                           .source_prefix = "flux:",
                           .overhead = flux_overhead,
                           .poll_interval = flux_poll_interval,
                           .read_source = &read_flux_source,
                           .make = &make_flux});
}

}  // namespace tutti::agent
