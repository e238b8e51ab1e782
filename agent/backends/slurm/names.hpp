// The names that Slurm knows things by: the agent's reservations, and the site's own GPUs and licences.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "agent/backends/part_id.hpp"
#include "core/model/task_request.hpp"

namespace tutti::agent {

struct ReservationName {
  PartId id;
  bool partial = false;  // it has a name of its own, since a whole one is made beside it to replace it
};

std::string reservation_name(const std::string& tag, const ReservationName& name);
// Returns nothing for a reservation that is not this agent's.
std::optional<ReservationName> parse_reservation_name(const std::string& tag, std::string_view name);

// Whether any agent, of this federation or another, would give a reservation this name.
bool is_made_by_tutti(std::string_view name);

// Requests have their names in lower case, and Slurm minds the case.
class SlurmSpelling {
 public:
  // Learns the names in a Gres setting, or a licence's name.
  void learn(std::string_view names);

  // Spells each of the names in a text such as "gpu:a100" as the site does.
  [[nodiscard]] std::string operator()(std::string_view names) const;
  // Returns a list such as "gpu:A100:2,nvme:200".
  [[nodiscard]] std::string list(const Amounts& amounts) const;

 private:
  std::map<std::string, std::string, std::less<>> by_lower_case_;
};

}  // namespace tutti::agent
