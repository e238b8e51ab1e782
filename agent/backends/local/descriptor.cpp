#include "agent/backends/local/descriptor.hpp"

#include "agent/backends/local/local.hpp"
#include "core/formats/cluster_source.hpp"

namespace tutti::agent {

BackendDescriptor local_descriptor() {
  return {.name = "local",
          .source_prefix = "",
          .default_address = "127.0.0.1",
          .has_queue = false,
          .read_source =
              [](const std::string& text, const std::filesystem::path& folder, BackendConfig& config) {
                config.graph = load_cluster(text, config.ledger.cluster, folder, config.licenses);
              },
          .ledger_settings = [](const BackendConfig& config) { return config.ledger; },
          .make_backend =
              [](const BackendConfig& config, const BackendContext& context) {
                return make_local_backend(context, config.shepherd, config.graph);
              },
          .check_site = [](const BackendConfig&, const DoctorContext&, DoctorReport&) {}};
}

}  // namespace tutti::agent
