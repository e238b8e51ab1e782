// The members and the tokens of brokers that share a store, with enough of their past to reconcile two copies
// after the store has been restored.
#pragma once

#include <map>
#include <string>

#include "core/members/tokens.hpp"

namespace tutti::broker {

struct Revocation {
  Instant at{};
  bool is_lifted = false;  // the key was enrolled again at that time
  Time until = never;      // when a token would have expired

  bool operator==(const Revocation&) const = default;
  TUTTI_FIELDS(at, is_lifted, until)
};

struct Membership {
  Members members;
  TokenTable tokens;
  Instant revised{};                              // when either last changed
  std::map<std::string, Revocation> revocations;  // by a member's key or a token's hash

  // A token that merely expires is no change.
  void change(Members new_members, TokenTable new_tokens, Instant now);

  // Returns the later of the two, without whatever either knows to be revoked.
  [[nodiscard]] Membership merged_with(const Membership& other, Instant now) const;

  [[nodiscard]] bool is_revoked(const std::string& key_or_hash, Instant since = {}) const;
  [[nodiscard]] bool admits_the_same_as(Membership other, Instant now) const;

  bool operator==(const Membership&) const = default;
};

// Returns a text such as "enrolled the user eve, revoked 2 tokens", which is empty if nothing differs.
std::string describe_changes(const Membership& before, const Membership& after);

struct StoredMembership {
  std::string members;  // the texts of the two files
  std::string tokens;
  Instant revised{};
  std::map<std::string, Revocation> revocations;

  static StoredMembership of(const Membership& membership);
  [[nodiscard]] Membership parse(const std::string& origin) const;

  TUTTI_FIELDS(members, tokens, revised, revocations)
};

}  // namespace tutti::broker
