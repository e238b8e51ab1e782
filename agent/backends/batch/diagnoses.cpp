#include "agent/backends/batch/diagnoses.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/ledger/granted_reservations.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

Diagnosis version_diagnosis(const std::string& release, std::string_view tried, bool is_tried) {
  if (is_tried) return {"version", Diagnosis::Status::ok, release + " is supported"};
  return {"version", Diagnosis::Status::warning,
          fmt::format("{} is not {}, which Tutti was run on", release, tried),
          "try a short job before relying on it"};
}

Diagnosis limits_diagnosis(const std::string& account, std::span<const std::string> usable,
                           const std::string& refusal, std::string remedy) {
  if (!usable.empty())
    return {"limits", Diagnosis::Status::ok, fmt::format("{} may use {}", account, fmt::join(usable, "; "))};
  return {"limits", Diagnosis::Status::warning, fmt::format("a job of {} on one node {}", account, refusal),
          std::move(remedy)};
}

Diagnosis granted_diagnosis(std::span<const GrantedReservation> granted,
                            std::span<const std::string> others) {
  std::vector<std::string> offered;
  for (const GrantedReservation& reservation : granted) offered.push_back(describe(reservation));
  if (!offered.empty())
    return {"reservations", Diagnosis::Status::ok, fmt::to_string(fmt::join(offered, "; "))};
  return {"reservations", Diagnosis::Status::failed,
          fmt::format("the site grants the mapped accounts no reservation to book in{}{}",
                      others.empty() ? "" : "; ", fmt::join(others, "; ")),
          "correct reservations in the agent's file, if it leaves one out. Or ask the site for one; with the "
          "agent running, `tutti windows` says for which times"};
}

Diagnosis node_clock_diagnosis(Time node_time, Instant asked) {
  const bool agrees = node_time > asked - Seconds{2} && node_time < net::wall_clock() + Seconds{1};
  return {"node clock", agrees ? Diagnosis::Status::ok : Diagnosis::Status::failed,
          fmt::format("on a compute node, the clock agrees with this host's: {}", agrees ? "yes" : "no"),
          agrees ? "" : "run NTP on the nodes and on this host"};
}

}  // namespace tutti::agent
