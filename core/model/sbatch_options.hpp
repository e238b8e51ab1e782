// The allow-list of sbatch options that a job may pass on to a Slurm site.
#pragma once

#include <algorithm>
#include <string_view>

#include "core/model/fields.hpp"

namespace tutti {

// May the option travel in Launch::sbatch_options? None of these changes who runs a part, when, or on which
// nodes, and none names a file. An option that takes no value is stored with an empty one.
inline bool is_harmless_sbatch_option(std::string_view long_name) {
  static constexpr auto harmless =
      word_list("acctg-freq", "comment", "cpu-freq", "distribution", "gpu-bind", "gpu-freq", "gres",
                "gres-flags", "hint", "licenses", "mail-type", "mail-user", "mem", "mem-bind", "network",
                "ntasks-per-core", "ntasks-per-socket", "open-mode", "overcommit", "profile", "propagate",
                "threads-per-core", "tmp", "wckey");
  return std::ranges::find(harmless, long_name) != harmless.end();
}

}  // namespace tutti
