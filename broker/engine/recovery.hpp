// A broker whose store is behind its agents holds every job until an administrator has it catch up.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "broker/engine/world.hpp"

namespace tutti::broker {

class Recovery {
 public:
  explicit Recovery(World& world) : world_(world) {}

  void begin();
  void note_report(const std::string& cluster, peer::Report report);
  std::variant<client::Done, client::Refusal> recover(bool force);

 private:
  // Returns whether the job had to be ended.
  bool account_for(Tracked& job, Attempt started, const std::string& cluster, const peer::Report& report);

  World& world_;
  std::map<std::string, peer::Report> reports_;
};

}  // namespace tutti::broker
