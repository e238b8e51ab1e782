// A ShepherdChannel with no files and no processes. A test plays the shepherds by changing `stored`.
#pragma once

#include <map>
#include <system_error>
#include <utility>

#include "agent/backends/shepherd_channel.hpp"

namespace tutti::agent {

class MemoryChannel final : public ShepherdChannel {
 public:
  struct StoredPart {
    LaunchSpec spec;
    std::optional<PartControl> control;
    std::optional<RunClaim> claim;
    std::optional<ReadyNote> ready;
    std::optional<StartNote> start;
    std::optional<Outcome> outcome;
    std::string errors;
  };

  std::map<PartId, StoredPart> stored;
  std::map<PartId, std::function<void()>> attached;
  std::vector<JobId> renewed_logs;
  bool failing = false;  // calls on a part throw, as during an outage
  bool full = false;     // no control can be sent

  // Tells the agent that the part's shepherd has said something.
  void notify(const PartId& id) const { attached.at(id)(); }

  [[nodiscard]] bool has_part(const PartId& id) const override {
    if (failing) throw std::system_error(std::make_error_code(std::errc::connection_reset));
    return stored.contains(id);
  }
  [[nodiscard]] std::vector<PartId> parts() const override {
    std::vector<PartId> ids;
    ids.reserve(stored.size());
    for (const auto& [id, part] : stored) ids.push_back(id);
    return ids;
  }
  void create(const PartId& id, const std::string& /*part_name*/, LaunchSpec spec,
              const Account& /*account*/) override {
    stored[id] = {std::move(spec)};
  }
  void attach(const PartId& id, const Account& /*account*/, std::function<void()> on_change) override {
    attached[id] = std::move(on_change);
  }
  void detach(const PartId& id) override { attached.erase(id); }
  void remove(const PartId& id) override {
    detach(id);
    stored.erase(id);
  }

  [[nodiscard]] ShepherdAddress address_of(const PartId& id) const override { return {label_of(id)}; }
  [[nodiscard]] std::filesystem::path part_directories() const override { return {}; }
  [[nodiscard]] std::optional<std::string> find_access_problem(const Account& /*account*/) const override {
    return {};
  }

  void send_control(const PartId& id, const PartControl& control) override {
    require(id);
    require_room();
    stored.at(id).control = control;
  }
  void reserve_new_end(const PartId& /*id*/) override { require_room(); }
  [[nodiscard]] std::optional<PartControl> last_control(const PartId& id) const override {
    return has_part(id) ? stored.at(id).control : std::nullopt;
  }
  [[nodiscard]] bool withdraw_claim(const PartId& id) override {
    if (!require(id).claim) stored.at(id).claim = RunClaim::withdrawn;
    return claim(id) == RunClaim::withdrawn;
  }
  void release(const PartId& /*id*/) const override {}
  void ask_to_listen(const PartId& /*id*/) const override {}

  [[nodiscard]] std::optional<RunClaim> claim(const PartId& id) const override { return require(id).claim; }
  [[nodiscard]] std::optional<ReadyNote> ready_note(const PartId& id) const override {
    return require(id).ready;
  }
  [[nodiscard]] std::optional<StartNote> start_note(const PartId& id) const override {
    return require(id).start;
  }
  [[nodiscard]] std::optional<Outcome> outcome(const PartId& id) const override {
    return require(id).outcome;
  }
  [[nodiscard]] std::string error_output(const PartId& id) const override { return require(id).errors; }
  [[nodiscard]] bool has_local_shepherd(const PartId& /*id*/) const override { return false; }
  [[nodiscard]] std::string describe_vanished_part() const override { return "it vanished from memory"; }

  [[nodiscard]] std::variant<client::Refusal, client::Log> read_log(
      const LogRead& /*request*/) const override {
    return client::Log{};
  }
  void renew_log(JobId job, const std::string& /*part_name*/) override { renewed_logs.push_back(job); }

 private:
  void require_room() const {
    if (full) throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
  }

  // Also holds the caller to the interface's rule that the part is attached.
  const StoredPart& require(const PartId& id) const {
    if (!attached.contains(id)) throw std::logic_error("the part is not attached");
    if (!has_part(id)) throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory));
    return stored.at(id);
  }
};

}  // namespace tutti::agent
