#include "core/members/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/files/digest.hpp"
#include "core/formats/toml.hpp"
#include "core/model/text.hpp"
#include "core/net/keys.hpp"
#include "core/stream/tls.hpp"

namespace tutti {
namespace {

constexpr std::int64_t tokens_file_version = 1;
constexpr std::size_t token_id_length = 12;
constexpr std::size_t longest_token_name = 64;

Time as_epoch_time(const Value& value) { return Time{Seconds{value.as_integer(0, longest_span.count())}}; }

StoredToken read_token(const Value& entry) {
  allow_keys(entry, {"user", "key", "name", "read-only", "created", "expires", "parent"});
  if (!is_digest(entry.key)) entry.fail("a token's hash is 64 hexadecimal digits; remove this entry");
  return {{entry.key.substr(0, token_id_length), entry.at("user").as_text(), entry.at("name").as_text(),
           entry.at("read-only").as_bool(), as_epoch_time(entry.at("created")),
           as_epoch_time(entry.at("expires"))},
          entry.at("key").as_text(),
          entry.at("parent").as_text()};
}

}  // namespace

std::string new_token() { return std::string(token_prefix) + net::key_text(stream::random_key()); }

// A token is 256 random bits, so a slow hash would add nothing.
std::string hash_of_token(std::string_view token) { return files::digest_of(token); }

std::string id_of_token(std::string_view text) {
  text = trimmed(text);
  return text.starts_with(token_prefix) ? hash_of_token(text).substr(0, token_id_length) : lower_case(text);
}

TokenTable TokenTable::read(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? from_toml(read_toml_file(path)) : TokenTable{};
}

TokenTable TokenTable::from_toml(const Value& file) {
  TokenTable tokens;
  if (const Value& version = file.at("version"); version.as_integer() != tokens_file_version)
    version.fail("a later version of Tutti wrote this file; upgrade, or remove it to revoke every token");
  allow_keys(file, {"version", "tokens"});
  if (const Value* entries = file.find("tokens")) {
    for (const Value& entry : entries->as_map()) tokens.by_hash_[entry.key] = read_token(entry);
  }
  return tokens;
}

std::string TokenTable::file_text() const {
  std::string text = fmt::format(
      "# The hashes of the tokens that the broker admits. `tutti token` rewrites this file.\nversion = {}\n",
      tokens_file_version);
  for (const auto& [hash, token] : by_hash_) {
    text += fmt::format(
        "\n[tokens.{}]\nuser = {}\nkey = {}\nname = {}\nread-only = {}\ncreated = {}\nexpires = {}\nparent = "
        "{}\n",
        hash, toml_string(token.user), toml_string(token.key), toml_string(token.name), token.read_only,
        token.created.time_since_epoch().count(), token.expires.time_since_epoch().count(),
        toml_string(token.parent));
  }
  return text;
}

const StoredToken* TokenTable::find(const std::string& hash) const {
  const auto found = by_hash_.find(hash);
  return found == by_hash_.end() ? nullptr : &found->second;
}

const StoredToken* TokenTable::with_id(const std::string& id) const {
  const auto found = by_hash_.lower_bound(id);
  return found != by_hash_.end() && found->second.id == id ? &found->second : nullptr;
}

client::ReplyBody TokenTable::create(const client::CreateToken& request, const Member& user,
                                     const std::string& key, Seconds longest_lifetime, Time now) {
  const auto invalid = [](std::string text) {
    return client::Refusal{client::RefusalKind::invalid, std::move(text)};
  };
  if (!is_digest(request.hash)) return invalid("a token's hash is 64 hexadecimal digits");
  if (request.name.size() > longest_token_name || printable(request.name) != request.name)
    return invalid(
        fmt::format("a token's name has at most {} bytes, and no control characters", longest_token_name));
  if (const StoredToken* made = find(request.hash); made != nullptr && made->key == key)
    return client::Tokens{{*made}};

  const std::string id = request.hash.substr(0, token_id_length);
  if (with_id(id) != nullptr) return client::Refusal{.text = "another token has the same id; try again"};
  const Seconds lifetime = request.lifetime.value_or(std::min(usual_lifetime, longest_lifetime));
  if (lifetime < Seconds{1} || lifetime > longest_lifetime)
    return client::Refusal{
        .text = fmt::format("on this broker a token lasts at most {}", to_text(longest_lifetime))};
  const auto is_theirs = [&](const auto& entry) {
    return entry.second.key == key && entry.second.expires > now;
  };
  if (static_cast<std::size_t>(std::ranges::count_if(by_hash_, is_theirs)) >= most_a_user)
    return client::Refusal{.text =
                               fmt::format("a user has at most {} tokens; revoke one first", most_a_user)};
  if (!request.parent.empty() && with_id(request.parent) == nullptr)
    return client::forbidden("your token has been revoked");

  const Time expires = std::clamp(request.latest_expiry.value_or(never), now, now + lifetime);
  const TokenView view{id, user.name, request.name, request.read_only, now, expires};
  by_hash_[request.hash] = {view, key, request.parent};
  return client::Tokens{{view}};
}

client::ReplyBody TokenTable::list(const client::ListTokens& request, const Member& user, Time now) const {
  if (request.all_users && !user.administrator)
    return client::forbidden("only an administrator may list others' tokens");
  client::Tokens listed;
  for (const auto& [hash, token] : by_hash_) {
    if (token.expires > now && (request.all_users || token.user == user.name)) listed.tokens.push_back(token);
  }
  std::ranges::stable_sort(listed.tokens, {}, &TokenView::created);
  return listed;
}

client::ReplyBody TokenTable::revoke(const client::RevokeToken& request, const Member& user) {
  const StoredToken* token = with_id(request.id);
  if (token == nullptr || (token->user != user.name && !user.administrator))
    return client::not_found(
        fmt::format("you have no token {}; `tutti token list` gives the ids", excerpt(request.id)));
  client::Done done{fmt::format("revoked the token {} of {}", token->id, token->user)};
  by_hash_.erase(by_hash_.lower_bound(request.id));
  drop_orphans();
  return done;
}

void TokenTable::prune(const Members& members, Time now) {
  std::erase_if(by_hash_, [&](const auto& entry) {
    const StoredToken& token = entry.second;
    return token.expires <= now || members.key_of(client::Role::user, token.user) != token.key;
  });
  drop_orphans();
}

void TokenTable::apply_edits(std::span<const TokenTable> originals, const TokenTable& edited) {
  std::erase_if(by_hash_, [&](const auto& entry) {
    const auto lists_it = [&](const TokenTable& table) { return table.by_hash_.contains(entry.first); };
    return std::ranges::all_of(originals, lists_it) && !lists_it(edited);
  });
  drop_orphans();
}

void TokenTable::drop_orphans() {
  const auto is_orphan = [this](const auto& entry) {
    return !entry.second.parent.empty() && with_id(entry.second.parent) == nullptr;
  };
  while (std::erase_if(by_hash_, is_orphan) > 0) continue;
}

}  // namespace tutti
