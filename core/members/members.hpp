// The users and clusters whose keys the broker admits. They are kept in members.toml and not in a backup of
// the store, so that restoring one does not bring a revoked key back.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"
#include "core/protocol/client.hpp"

namespace tutti {

struct Member {
  client::Role role = client::Role::user;
  std::string name;
  bool administrator = false;

  bool operator==(const Member&) const = default;
};

// Returns a message for the user if `name` is not a valid name for a member with that role.
std::optional<std::string> find_member_name_error(client::Role role, std::string_view name);

class Members {
 public:
  // These throw InputError.
  static Members read(const std::filesystem::path& path);
  static Members from_toml(const Value& file);
  [[nodiscard]] std::string file_text() const;

  [[nodiscard]] const Member* find(std::string_view key) const;
  [[nodiscard]] std::string key_of(client::Role role, const std::string& name) const;  // empty if unknown
  [[nodiscard]] std::vector<std::string> clusters() const;
  [[nodiscard]] std::size_t administrators() const;
  [[nodiscard]] const std::map<std::string, Member, std::less<>>& by_key() const { return by_key_; }

  // These return nothing on success, and change nothing if they return a refusal. Enrolling the same member
  // with the same key a second time succeeds.
  [[nodiscard]] std::optional<client::Refusal> enroll(const client::Enroll& request);
  [[nodiscard]] std::optional<client::Refusal> revoke(const client::Revoke& request);

  // Unlike revoke(), this may leave no administrator.
  void remove(const std::string& key);

  // Makes the changes by which `edited` differs from every one of `originals`. If they conflict with this
  // list, it returns a refusal and is left half changed.
  [[nodiscard]] std::optional<client::Refusal> apply_edits(std::span<const Members> originals,
                                                           const Members& edited);

  bool operator==(const Members&) const = default;

 private:
  using Name = std::pair<client::Role, std::string>;

  std::map<std::string, Member, std::less<>> by_key_;
  std::map<Name, std::string> keys_;
};

}  // namespace tutti
