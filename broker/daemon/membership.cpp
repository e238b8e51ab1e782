#include "broker/daemon/membership.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/formats/toml.hpp"

namespace tutti::broker {
namespace {

// Users choose their tokens' hashes, so one could equal a member's key.
std::string token_name(const std::string& hash) { return "token " + hash; }

// Any user can revoke tokens at will, so only the latest are remembered.
void forget_old_tokens(std::map<std::string, MemberChange>& changes, Instant now) {
  constexpr std::size_t most_tokens = 10'000;
  std::vector<Instant> times;
  for (const auto& [hash, change] : changes) {
    if (change.until != never) times.push_back(change.at);
  }
  std::ranges::sort(times, std::greater{});
  const Instant oldest = times.size() > most_tokens ? times[most_tokens - 1] : Instant{};
  std::erase_if(changes, [&](const auto& entry) {
    return entry.second.until != never && (entry.second.until <= now || entry.second.at < oldest);
  });
}

client::Enroll enrolment_of(const std::string& key, const Member& member) {
  return {member.role, member.name, key, member.administrator};
}

// `merged` must have its changes already. If the two have given one name different keys, the later key stays.
void merge_members(Membership& merged, const Membership& stored, const Membership& copy) {
  std::vector<client::Enroll> wanted;
  for (const bool is_copy : {false, true}) {
    for (const auto& [key, member] : (is_copy ? copy : stored).members.by_key()) {
      const bool copy_decides = copy.changed_at(key) > stored.changed_at(key);
      if (copy_decides == is_copy && !merged.is_revoked(key)) wanted.push_back(enrolment_of(key, member));
    }
  }
  std::ranges::stable_sort(wanted, std::greater{},
                           [&](const client::Enroll& each) { return merged.changed_at(each.public_key); });
  merged.members = {};
  for (const client::Enroll& each : wanted) {
    if (merged.members.enroll(each)) merged.changes[each.public_key] = {merged.revised, true};
  }
  // Each may have revoked the other's administrators, and somebody must be left to sort that out.
  if (merged.members.administrators() > 0) return;
  for (const auto& [key, member] : stored.members.by_key()) {
    if (!member.administrator) continue;
    merged.members.remove(key);
    merged.members.remove(merged.members.key_of(member.role, member.name));
    std::ignore = merged.members.enroll(enrolment_of(key, member));
  }
}

}  // namespace

void Membership::change(Members new_members, TokenTable new_tokens, Instant now) {
  tokens.prune(members, this_second(now));
  new_tokens.prune(new_members, this_second(now));
  if (new_members == members && new_tokens == tokens) return;
  revised = std::max(now, revised + Millis{1});
  for (const auto& [key, member] : members.by_key()) {
    if (new_members.find(key) == nullptr) changes[key] = {revised, true};
  }
  for (const auto& [key, member] : new_members.by_key()) {
    if (members.find(key) == nullptr || *members.find(key) != member) changes[key] = {revised};
  }
  for (const auto& [hash, token] : tokens.by_hash()) {
    if (new_tokens.find(hash) == nullptr) changes[token_name(hash)] = {revised, true, token.expires};
  }
  forget_old_tokens(changes, now);
  members = std::move(new_members);
  tokens = std::move(new_tokens);
}

Membership Membership::merged_with(const Membership& copy, Instant now) const {
  Membership merged = *this;
  merged.revised = std::max(revised, copy.revised);
  for (const auto& [name, change] : copy.changes) {
    if (change.at > changed_at(name)) merged.changes[name] = change;
  }
  merge_members(merged, *this, copy);
  // An older token that the store lacks may be one whose revocation has been forgotten.
  for (const auto& [hash, token] : copy.tokens.by_hash()) {
    if (token.created > revised) merged.tokens.add(hash, token);
  }
  for (const TokenTable all = merged.tokens; const auto& [hash, token] : all.by_hash()) {
    if (merged.is_revoked(token_name(hash))) merged.tokens.remove(hash);
  }
  merged.tokens.prune(merged.members, this_second(now));
  forget_old_tokens(merged.changes, now);
  return merged;
}

Instant Membership::changed_at(const std::string& name) const {
  const auto found = changes.find(name);
  return found == changes.end() ? Instant{} : found->second.at;
}

bool Membership::is_revoked(const std::string& name, Instant since) const {
  return changed_at(name) > since && changes.at(name).is_revocation;
}

bool Membership::admits_the_same_as(Membership other, Instant now) const {
  TokenTable own = tokens;
  own.prune(members, this_second(now));
  other.tokens.prune(other.members, this_second(now));
  return members == other.members && own == other.tokens;
}

std::string describe_changes(const Membership& before, const Membership& after) {
  std::vector<std::string> changes;
  const auto add_those_only_in = [&](const Members& one, const Members& other, std::string_view verb) {
    for (const auto& [key, member] : one.by_key()) {
      if (other.find(key) == nullptr || *other.find(key) != member)
        changes.push_back(fmt::format("{} the {} {}", verb, to_word(member.role), member.name));
    }
  };
  add_those_only_in(before.members, after.members, "revoked");
  add_those_only_in(after.members, before.members, "enrolled");
  const auto tokens = std::ranges::count_if(
      before.tokens.by_hash(), [&](const auto& entry) { return after.tokens.find(entry.first) == nullptr; });
  if (tokens > 0) changes.push_back(fmt::format("revoked {} token{}", tokens, tokens == 1 ? "" : "s"));
  if (after.tokens.by_hash().size() + tokens > before.tokens.by_hash().size())
    changes.emplace_back("made tokens");
  return fmt::to_string(fmt::join(changes, ", "));
}

StoredMembership StoredMembership::of(const Membership& membership) {
  return {membership.members.file_text(), membership.tokens.file_text(), membership.revised,
          membership.changes};
}

Membership StoredMembership::parse(const std::string& origin) const {
  return {Members::from_toml(load_toml(members, origin)), TokenTable::from_toml(load_toml(tokens, origin)),
          revised, changes};
}

}  // namespace tutti::broker
