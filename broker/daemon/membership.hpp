// The members and the tokens of brokers that share a store, with enough of their past to reconcile two copies
// after the store has been restored.
#pragma once

#include <map>
#include <string>

#include "core/members/tokens.hpp"

namespace tutti::broker {

// The last thing that was done to a member's key, or the revocation of a token.
struct MemberChange {
  Instant at{};
  bool is_revocation = false;
  Time until = never;  // when a token would have expired

  bool operator==(const MemberChange&) const = default;
  TUTTI_FIELDS(at, is_revocation, until)
};

struct Membership {
  Members members;
  TokenTable tokens;
  Instant revised{};  // when either last changed
  // By a member's key or a token's name. The members that a store began with have none.
  std::map<std::string, MemberChange> changes;

  // A token that merely expires is no change.
  void change(Members new_members, TokenTable new_tokens, Instant now);

  // Adds to the store's membership whatever changes a broker's copy has that are later than the store's own
  // for the same key. A copy that is merely old therefore changes nothing.
  [[nodiscard]] Membership merged_with(const Membership& copy, Instant now) const;

  [[nodiscard]] Instant changed_at(const std::string& name) const;
  [[nodiscard]] bool is_revoked(const std::string& name, Instant since = {}) const;
  [[nodiscard]] bool admits_the_same_as(Membership other, Instant now) const;

  bool operator==(const Membership&) const = default;
};

// Returns a text such as "enrolled the user eve, revoked 2 tokens", which is empty if nothing differs.
std::string describe_changes(const Membership& before, const Membership& after);

struct StoredMembership {
  std::string members;  // the texts of the two files
  std::string tokens;
  Instant revised{};
  std::map<std::string, MemberChange> changes;

  static StoredMembership of(const Membership& membership);
  [[nodiscard]] Membership parse(const std::string& origin) const;

  TUTTI_FIELDS(members, tokens, revised, changes)
};

}  // namespace tutti::broker
