// The bearer tokens with which users reach the broker over HTTP. Only their hashes are kept, in tokens.toml.
// Like the members, they are not in a backup of the store, which so brings no revoked one back.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "core/members/members.hpp"

namespace tutti {

inline constexpr std::string_view token_prefix = "tutti_";

std::string new_token();
std::string hash_of_token(std::string_view token);
// Takes a token, or its id.
std::string id_of_token(std::string_view text);

struct StoredToken : TokenView {
  std::string key;     // its user's public key, without which it is void
  std::string parent;  // the id of the token that it was made with, if any

  bool operator==(const StoredToken&) const = default;
};

class TokenTable {
 public:
  static constexpr std::size_t most_a_user = 100;
  static constexpr Seconds usual_lifetime = std::chrono::days{30};

  // A file that does not exist has no tokens. Throws InputError.
  static TokenTable read(const std::filesystem::path& path);
  static TokenTable from_toml(const Value& file);
  [[nodiscard]] std::string file_text() const;

  // Null if there is none. It may have expired.
  [[nodiscard]] const StoredToken* find(const std::string& hash) const;
  [[nodiscard]] const std::map<std::string, StoredToken>& by_hash() const { return by_hash_; }

  // `key` is that of the user who asks. These change nothing if they return a refusal.
  client::ReplyBody create(const client::CreateToken& request, const Member& user, const std::string& key,
                           Seconds longest_lifetime, Time now);
  [[nodiscard]] client::ReplyBody list(const client::ListTokens& request, const Member& user, Time now) const;
  client::ReplyBody revoke(const client::RevokeToken& request, const Member& user);

  // Call prune() after these, for the tokens that were made with others.
  void add(const std::string& hash, const StoredToken& token) { by_hash_[hash] = token; }
  void remove(const std::string& hash) { by_hash_.erase(hash); }
  // Drops the tokens that have expired, and those whose user or parent has gone.
  void prune(const Members& members, Time now);

  // Drops the tokens that every one of `originals` has and `edited` lacks.
  void apply_edits(std::span<const TokenTable> originals, const TokenTable& edited);

  bool operator==(const TokenTable&) const = default;

 private:
  [[nodiscard]] const StoredToken* with_id(const std::string& id) const;
  void drop_orphans();

  std::map<std::string, StoredToken> by_hash_;
};

}  // namespace tutti
