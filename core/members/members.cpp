#include "core/members/members.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/toml.hpp"
#include "core/model/text.hpp"
#include "core/net/keys.hpp"

namespace tutti {
namespace {

using client::Refusal;
using client::Role;

struct MembersTable {
  std::string_view table;
  Role role;
  bool administrator;
};

constexpr std::array members_tables{MembersTable{"administrators", Role::user, true},
                                    MembersTable{"users", Role::user, false},
                                    MembersTable{"clusters", Role::cluster, false}};

}  // namespace

std::optional<std::string> find_member_name_error(Role role, std::string_view name) {
  std::string plain(name);
  if (role == Role::user)
    std::ranges::replace_if(plain, [](char letter) { return letter == '.' || letter == '@'; }, '-');
  if (is_plain_name(plain) && !plain.starts_with('-')) return std::nullopt;
  return fmt::format("{} cannot be a {}'s name; start with a letter, and use at most 64 letters, digits, {}",
                     excerpt(name), to_word(role),
                     role == Role::user ? "'_', '-', '.' and '@'" : "'_' and '-'");
}

Members Members::read(const std::filesystem::path& path) { return from_toml(read_toml_file(path)); }

Members Members::from_toml(const Value& file) {
  allow_keys(file, {"administrators", "users", "clusters"});
  Members members;
  for (const auto& [table, role, administrator] : members_tables) {
    if (!file.find(table)) continue;
    for (const auto& entry : file.at(table).as_map()) {
      if (const auto refusal = members.enroll({role, entry.key, entry.as_text(), administrator}))
        entry.fail(refusal->text);
    }
  }
  if (members.administrators() == 0)
    file.fail("there is no administrator; add NAME = \"KEY\" under [administrators]");
  return members;
}

std::string Members::file_text() const {
  std::string text =
      "# The public keys that the broker admits. `tutti enroll` and `tutti revoke` rewrite this file.\n"
      "# After editing it yourself, run `tutti reload` or send the broker SIGHUP.\n";
  for (const auto& [table, role, administrator] : members_tables) {
    text += fmt::format("\n[{}]\n", table);
    for (const auto& [name, key] : keys_) {
      if (name.first == role && find(key)->administrator == administrator) {
        text += fmt::format("{} = \"{}\"\n", toml_key(name.second), key);
      }
    }
  }
  return text;
}

const Member* Members::find(std::string_view key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &found->second;
}

std::string Members::key_of(Role role, const std::string& name) const {
  const auto found = keys_.find({role, name});
  return found == keys_.end() ? "" : found->second;
}

std::vector<std::string> Members::clusters() const {
  std::vector<std::string> names;
  for (const auto& [name, key] : keys_) {
    if (name.first == Role::cluster) names.push_back(name.second);
  }
  return names;
}

std::size_t Members::administrators() const {
  return std::ranges::count_if(by_key_, [](const auto& entry) { return entry.second.administrator; });
}

std::optional<Refusal> Members::enroll(const client::Enroll& request) {
  const Member member{request.role, request.name, request.administrator};
  const auto key = net::parse_key(request.public_key);
  if (const auto problem = find_member_name_error(member.role, member.name))
    return Refusal{client::RefusalKind::invalid, *problem};
  if (!key)
    return Refusal{client::RefusalKind::invalid,
                   "a key is the 64 hexadecimal digits that `tutti join` prints"};
  if (member.administrator && member.role == Role::cluster) {
    return Refusal{client::RefusalKind::invalid, "a cluster cannot be an administrator"};
  }
  if (const auto* owner = find(*key)) {
    if (*owner == member) return std::nullopt;
    return Refusal{.text = fmt::format("this key is already enrolled, for the {} {}; revoke that first",
                                       to_word(owner->role), owner->name)};
  }
  if (!keys_.emplace(Name{member.role, member.name}, *key).second) {
    return Refusal{.text = fmt::format("the {} {} is already enrolled with another key; revoke that first",
                                       to_word(member.role), member.name)};
  }
  by_key_.emplace(*key, member);
  return std::nullopt;
}

std::optional<Refusal> Members::revoke(const client::Revoke& request) {
  const auto found = keys_.find({request.role, request.name});
  if (found == keys_.end())
    return client::not_found(
        fmt::format("no {} {} is enrolled", to_word(request.role), excerpt(request.name)));
  if (find(found->second)->administrator && administrators() == 1) {
    return Refusal{.text = fmt::format("{} is the only administrator; enroll another first", request.name)};
  }
  by_key_.erase(found->second);
  keys_.erase(found);
  return std::nullopt;
}

void Members::remove(const std::string& key) {
  if (const auto gone = by_key_.extract(key)) keys_.erase({gone.mapped().role, gone.mapped().name});
}

std::optional<Refusal> Members::apply_edits(std::span<const Members> originals, const Members& edited) {
  const auto listing = [](const std::string& key, const Member& member) {
    return [&](const Members& list) { return list.find(key) != nullptr && *list.find(key) == member; };
  };
  for (const auto& [key, member] : Members(*this).by_key_) {
    if (std::ranges::all_of(originals, listing(key, member)) && !listing(key, member)(edited)) remove(key);
  }
  for (const auto& [key, member] : edited.by_key_) {
    if (std::ranges::any_of(originals, listing(key, member))) continue;
    if (auto refusal = enroll({member.role, member.name, key, member.administrator})) return refusal;
  }
  if (administrators() == 0) return Refusal{.text = "no administrator would be left"};
  return std::nullopt;
}

}  // namespace tutti
