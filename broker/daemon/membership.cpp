#include "broker/daemon/membership.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/formats/toml.hpp"

namespace tutti::broker {
namespace {

// Any user can revoke tokens at will, so only the latest are remembered.
void forget_old_tokens(std::map<std::string, Revocation>& revocations, Instant now) {
  constexpr std::size_t most_tokens = 10'000;
  std::vector<Instant> times;
  for (const auto& [hash, revocation] : revocations) {
    if (revocation.until != never) times.push_back(revocation.at);
  }
  std::ranges::sort(times, std::greater{});
  const Instant oldest = times.size() > most_tokens ? times[most_tokens - 1] : Instant{};
  std::erase_if(revocations, [&](const auto& entry) {
    return entry.second.until != never && (entry.second.until <= now || entry.second.at < oldest);
  });
}

}  // namespace

void Membership::change(Members new_members, TokenTable new_tokens, Instant now) {
  tokens.prune(members, this_second(now));
  new_tokens.prune(new_members, this_second(now));
  if (new_members == members && new_tokens == tokens) return;
  revised = std::max(now, revised + Millis{1});
  for (const auto& [key, member] : members.by_key()) {
    if (new_members.find(key) == nullptr) revocations[key] = {revised};
  }
  for (const auto& [key, member] : new_members.by_key()) {
    if (is_revoked(key)) revocations[key] = {revised, true};
  }
  for (const auto& [hash, token] : tokens.by_hash()) {
    if (new_tokens.find(hash) == nullptr) revocations[hash] = {revised, false, token.expires};
  }
  forget_old_tokens(revocations, now);
  members = std::move(new_members);
  tokens = std::move(new_tokens);
}

Membership Membership::merged_with(const Membership& other, Instant now) const {
  const Membership& later = other.revised > revised ? other : *this;
  const Membership& earlier = other.revised > revised ? *this : other;
  Membership merged = later;
  for (const auto& [name, revocation] : earlier.revocations) {
    if (Revocation& known = merged.revocations[name]; known.at < revocation.at) known = revocation;
  }
  for (const auto& [name, revocation] : merged.revocations) {
    if (revocation.is_lifted) continue;
    merged.members.remove(name);
    merged.tokens.remove(name);
  }
  // If the only administrator's key was replaced, the earlier copy has the new one.
  for (const auto& [key, member] : earlier.members.by_key()) {
    if (merged.members.administrators() == 0 && member.administrator && !merged.is_revoked(key))
      std::ignore = merged.members.enroll({member.role, member.name, key, true});
  }
  if (merged.members.administrators() == 0) merged.members = later.members;
  merged.tokens.prune(merged.members, this_second(now));
  forget_old_tokens(merged.revocations, now);
  if (!merged.admits_the_same_as(later, now)) merged.revised += Millis{1};
  return merged;
}

bool Membership::is_revoked(const std::string& key_or_hash, Instant since) const {
  const auto found = revocations.find(key_or_hash);
  return found != revocations.end() && !found->second.is_lifted && found->second.at > since;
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
          membership.revocations};
}

Membership StoredMembership::parse(const std::string& origin) const {
  return {Members::from_toml(load_toml(members, origin)), TokenTable::from_toml(load_toml(tokens, origin)),
          revised, revocations};
}

}  // namespace tutti::broker
