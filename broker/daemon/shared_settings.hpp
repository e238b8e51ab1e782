// Keeps the members, the tokens and the policy the same on all brokers that share a store. What the store has
// is in force, whichever broker leads. A broker's own files change that only where they were edited, and only
// when it reloads them as the leader, or starts while no other broker runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/daemon/config.hpp"
#include "broker/daemon/member_files.hpp"

namespace tutti::broker {

// The kind of the records that belong to the daemons, and not to the engine. No backup has them.
inline constexpr const char* federation_kind = "federation";
inline constexpr const char* leader_key = "leader";
inline constexpr const char* settings_key = "settings";

// What standbys poll. It is small, and tells them when to read the settings again.
struct LeaderRecord {
  std::string url;
  std::string web_url;
  std::string broker_key;
  std::string files_id;  // see files_id_in()
  std::int64_t settings_checksum = 0;
  bool is_isolated = false;  // it hears no agent, so a standby that hears one should take over

  bool operator==(const LeaderRecord&) const = default;
  TUTTI_FIELDS(url, web_url, broker_key, files_id, settings_checksum, is_isolated)
};

// The leader leaves a random id in the folder of users' files, by which a standby can tell whether it sees
// the same folder. Empty if there is none.
std::string files_id_in(const std::filesystem::path& folder);

class SharedSettings {
 public:
  explicit SharedSettings(const BrokerConfig& config);

  // Takes the body of the store's settings record, or the broker's files if that is empty. Throws InputError
  // if the store is another federation's.
  void follow(const std::string& stored, const BrokerConfig& config);
  // For a store that comes from SQLite, where the files alone count. `earlier` is the settings record that it
  // has kept from a time on PostgreSQL, if any.
  void take_files(const std::string& earlier, const BrokerConfig& config);
  // Replaces the members, the tokens and the policy of `config` with those that are in force.
  void put_in_force(BrokerConfig& config) const;
  // What this broker knows to have changed among the members and tokens, and the store did not, as after a
  // restore. Nothing if it knows no more than the store.
  [[nodiscard]] const std::optional<std::string>& changes_ahead_of_store() const { return changes_ahead_; }

  // For the leader. The first two throw InputError, and then change nothing.

  // Returns what to tell the administrator: what the edits did to the members, and whether the policy in
  // `fresh` is out of date. Each begins with a semicolon.
  std::string take_edits(const BrokerConfig& fresh);
  [[nodiscard]] Membership with_edits() const { return files_.with_edits(membership_); }
  void change(Members members, TokenTable tokens, bool has_edits);
  void set_isolated(bool is_isolated) {
    has_changed_ |= std::exchange(is_isolated_, is_isolated) != is_isolated;
  }
  // The records of what has changed since the last call. Call copy_to_files() once they are stored.
  std::vector<Record> take_writes(const BrokerConfig& config);

  // A failure is only logged, since the store has the settings.
  void copy_to_files();

  // Before the store is left for SQLite, where the files alone count. Throws unless they then say the same.
  void hand_over_to_files(const BrokerConfig& config);

 private:
  [[nodiscard]] std::optional<std::string> settled_policy() const;
  void warn_of_pending_edits();
  void compare_policy_file();
  [[nodiscard]] std::string policy_advice() const;

  std::filesystem::path config_file_;
  // The policy of that file when it last agreed with the store, or when this broker first ran.
  std::filesystem::path settled_policy_file_;
  std::filesystem::path policy_in_force_file_;
  MemberFiles files_;
  Membership membership_;
  std::string policy_;
  std::optional<std::string> changes_ahead_;
  bool is_isolated_ = false;
  bool has_changed_ = false;
  // Of the last warnings.
  std::string differing_policy_;
  std::string pending_edits_;
};

}  // namespace tutti::broker
