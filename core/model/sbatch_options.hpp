// The allow-list of sbatch options that a job may pass on to a Slurm site.
#pragma once

#include <algorithm>
#include <string_view>

#include "core/model/fields.hpp"

namespace tutti {

// These change what a job is given, so they are part of its request. They come among a launch's options only
// from a client of version 0.3, and go there only for an agent of that version.
inline bool is_released_resource_option(std::string_view long_name) {
  static constexpr auto names = word_list("gres", "hint", "licenses", "mem", "ntasks-per-core",
                                          "ntasks-per-socket", "overcommit", "threads-per-core");
  return std::ranges::find(names, long_name) != names.end();
}

// May the option travel in Launch::sbatch_options to an agent of version 0.3?
inline bool is_released_sbatch_option(std::string_view long_name) {
  static constexpr auto names = word_list("acctg-freq", "comment", "cpu-freq", "distribution", "gpu-bind",
                                          "gpu-freq", "gres-flags", "mail-type", "mail-user", "mem-bind",
                                          "network", "open-mode", "profile", "propagate", "tmp", "wckey");
  return std::ranges::find(names, long_name) != names.end() || is_released_resource_option(long_name);
}

// May the option travel in Launch::sbatch_options? None of these changes who runs a part, when, or on which
// nodes, and none names a file. An option that takes no value is stored with an empty one.
inline bool is_harmless_sbatch_option(std::string_view long_name) {
  static constexpr auto names =
      word_list("no-kill", "oom-kill-step", "resv-ports", "stepmgr", "switches", "tres-bind");
  return std::ranges::find(names, long_name) != names.end() || is_released_sbatch_option(long_name);
}

inline bool may_have_no_value(std::string_view long_name) {
  static constexpr auto names = word_list("no-kill", "oom-kill-step", "overcommit", "resv-ports", "stepmgr");
  return std::ranges::find(names, long_name) != names.end();
}

}  // namespace tutti
