#include "client/cli/foreign_commands.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/model/text.hpp"

namespace tutti::cli {

std::optional<std::string_view> counterpart_of(std::string_view command) {
  static constexpr auto counterparts = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"submit", "sbatch qsub bsub batch bulksubmit"},
      {"run", "srun"},
      {"alloc", "salloc"},
      {"jobs", "squeue sprio qstat bjobs top ps pgrep pstree ls list status"},
      {"jobs --all", "sacct bhist"},
      {"show", "scontrol sstat seff info"},
      {"logs -f", "sattach bpeek attach watch"},
      {"cancel", "scancel qdel bkill kill pkill rm delete stop"},
      {"priority", "qhold qrls hold release urgency"},
      {"update", "qalter bmod"},
      {"clusters", "sinfo pbsnodes bhosts resource resources nodes"},
      {"queues", "bqueues"},
      {"banks", "sacctmgr sshare account"},
      {"usage", "sreport"},
      {"resume", "undrain"},
      {"--version", "version"},
  });
  for (const auto& [own, foreign] : counterparts) {
    if (std::ranges::count(split(foreign, ' '), command) > 0) return own;
  }
  return std::nullopt;
}

}  // namespace tutti::cli
