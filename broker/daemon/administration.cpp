// The requests that the daemon answers itself, since they touch files: those about members, tokens and the
// configuration.
#include <fmt/core.h>

#include "broker/daemon/daemon.hpp"
#include "core/model/error.hpp"
#include "core/model/variant.hpp"
#include "core/process/files.hpp"

namespace tutti::broker {
namespace {

client::Refusal nothing_changed(const std::exception& error) {
  return {.text = fmt::format("nothing was changed: {}", error.what())};
}

}  // namespace

std::optional<client::ReplyBody> BrokerDaemon::administer(const client::RequestBody& request,
                                                          const std::string& key, const Member& user) {
  const Time now = this_second(net::wall_clock());
  if (const auto* list = std::get_if<client::ListTokens>(&request))
    return config_.tokens.list(*list, user, now);
  if (const auto* revoke = std::get_if<client::RevokeToken>(&request))
    return change_tokens([&](TokenTable& tokens) { return tokens.revoke(*revoke, user); });
  if (const auto* create = std::get_if<client::CreateToken>(&request))
    return change_tokens([&](TokenTable& tokens) {
      return tokens.create(*create, user, key, config_.max_token_lifetime, now);
    });

  const bool reloads = std::holds_alternative<client::Reload>(request);
  if (!reloads && !holds_one_of<client::Enroll, client::Revoke>(request)) return std::nullopt;
  if (!user.administrator) return client::forbidden("only an administrator may do that");
  // The name is copied, since its member is about to be replaced.
  return reloads ? reload() : change_members(request, std::string(user.name));
}

client::ReplyBody BrokerDaemon::change_members(const client::RequestBody& request,
                                               const std::string& administrator) {
  const auto* enroll = std::get_if<client::Enroll>(&request);
  const auto* revoke = std::get_if<client::Revoke>(&request);
  if (enroll && net::parse_key(enroll->public_key) == config_.keys.public_key)
    return client::Refusal{.text = "that is the broker's own key; give the one that `tutti join` printed"};
  std::string edits;
  try {
    // Start from the file and not from memory, so that an edit that has not been reloaded yet is kept.
    Membership edited = shared_ != nullptr ? shared_->with_edits()
                                           : Membership{Members::read(config_.members_file), config_.tokens};
    edits = describe_changes({config_.members, config_.tokens}, edited);
    if (const auto refusal = enroll ? edited.members.enroll(*enroll) : edited.members.revoke(*revoke))
      return *refusal;
    shared_ != nullptr ? shared_->change(edited.members, edited.tokens, true)
                       : replace_file(config_.members_file, edited.members.file_text(), 0600);
    config_.tokens = std::move(edited.tokens);
    set_members(std::move(edited.members));
  } catch (const std::runtime_error& error) {
    return nothing_changed(error);
  }
  std::string note = enroll ? fmt::format("enrolled the {} {}", to_word(enroll->role), enroll->name)
                            : fmt::format("revoked the {} {}", to_word(revoke->role), revoke->name);
  if (!edits.empty()) note += "; by edits that had not been reloaded, also " + edits;
  log_info(administrator + " " + note);
  return client::Done{.note = note};
}

client::ReplyBody BrokerDaemon::change_tokens(const std::function<client::ReplyBody(TokenTable&)>& change) {
  TokenTable tokens = config_.tokens;
  client::ReplyBody reply = change(tokens);
  if (tokens == config_.tokens) return reply;
  tokens.prune(config_.members, this_second(net::wall_clock()));
  try {
    shared_ != nullptr ? shared_->change(config_.members, tokens, false)
                       : replace_file(config_.tokens_file, tokens.file_text(), 0600);
  } catch (const std::runtime_error& error) {
    return nothing_changed(error);
  }
  config_.tokens = std::move(tokens);
  if (web_) web_->reload(*config_.web, config_.members, config_.tokens);
  const auto* made = std::get_if<client::Tokens>(&reply);
  log_info(made ? fmt::format("made the token {} for {}", made->tokens[0].id, made->tokens[0].user)
                : std::get<client::Done>(reply).note);
  return reply;
}

// The file is rewritten too, or enrolling the user again would bring the tokens back after a restart. Shared
// settings are pruned with each change.
void BrokerDaemon::prune_tokens() {
  const TokenTable before = config_.tokens;
  config_.tokens.prune(config_.members, this_second(net::wall_clock()));
  try {
    if (shared_ == nullptr && config_.tokens != before)
      replace_file(config_.tokens_file, config_.tokens.file_text(), 0600);
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("cannot remove void tokens: {}", error.what()));
  }
}

client::ReplyBody BrokerDaemon::reload() {
  std::string remarks;
  try {
    auto fresh = read_config(config_.path);
    // A link to a cluster that has been revoked must not block changes that leave the links alone.
    if (fresh.unenrolled_link_error && fresh.settings.policy.links != config_.settings.policy.links)
      throw InputError(*fresh.unenrolled_link_error);
    if (fresh.unenrolled_link_error) log_warning(*fresh.unenrolled_link_error);
    for (const std::string& warning : fresh.warnings) log_warning(warning);
    require_reloadable(config_, fresh);
    if (shared_ != nullptr) {
      remarks =
          fmt::format(", as the leader at {} has it{}", config_.advertised_url, shared_->take_edits(fresh));
      shared_->put_in_force(fresh);
    }
    engine_.reload(fresh.settings, net::wall_clock());
    configure_log(fresh.log);
    Members members = std::exchange(fresh.members, config_.members);
    config_ = std::move(fresh);
    set_members(std::move(members));
  } catch (const InputError& error) {
    const auto text = fmt::format("the old configuration stays in force: {}", error.what());
    log_warning(text);
    return client::Refusal{.text = text};
  }
  log_info("reloaded " + config_.path.string() + remarks);
  return client::Done{.note = "the new configuration is in force" + remarks};
}

// A cluster whose key has changed or gone loses its route, so that the old key's connection is
// sent nothing more.
void BrokerDaemon::set_members(Members members) {
  for (const auto& cluster : config_.members.clusters()) {
    if (members.key_of(client::Role::cluster, cluster) !=
        config_.members.key_of(client::Role::cluster, cluster))
      agent_routes_.forget(cluster);
  }
  config_.members = std::move(members);
  prune_tokens();
  if (web_) web_->reload(*config_.web, config_.members, config_.tokens);
  streams_.reload(config_.members, config_.files);
  engine_.set_clusters(config_.members.clusters(), net::wall_clock());
}

}  // namespace tutti::broker
