// Builds the descriptor of a back end that only implements BatchSystem.
#pragma once

#include <memory>
#include <string_view>

#include "agent/backends/backend_descriptor.hpp"
#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// What differs from one batch system to the next.
struct BatchSystemKind {
  std::string_view name;
  std::string_view source_prefix;
  JobOverhead overhead;                // the file's `start-early` replaces its `early`
  Seconds poll_interval{0};            // the default for the file's `poll-interval`
  bool has_reservations = false;       // as in BackendDescriptor
  bool confirms_reservations = false;  // before they begin, for which a booking then leaves time
  decltype(BackendDescriptor::read_source) read_source;
  std::unique_ptr<BatchSystem> (*make)(BatchSystemSettings) = nullptr;
};

BackendDescriptor batch_descriptor(const BatchSystemKind& kind);

// Reads a source that is the path of a file such as slurm.conf, or nothing for the host's default.
void read_source_as_file(const std::string& text, const std::filesystem::path& folder, BackendConfig& config);

}  // namespace tutti::agent
