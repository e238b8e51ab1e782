#include "broker/auth/authenticator.hpp"

#include <algorithm>

#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti::auth {
namespace {

constexpr std::int64_t failures_per_second = 50;

bool is_from_proxy(const http::Request& request, const AuthSettings& settings) {
  return std::ranges::any_of(settings.proxies,
                             [&](const http::AddressRange& range) { return range.contains(request.peer); });
}

// A proxy adds its own word at the end of such a header. Anyone could have written what comes before.
std::string last_forwarded(const http::Request& request, std::string_view header) {
  const std::string_view list = request.header(header);
  return lower_case(trimmed(list.substr(list.rfind(',') + 1)));
}

bool has_travelled_safely(const http::Request& request, const AuthSettings& settings) {
  if (is_from_proxy(request, settings)) return last_forwarded(request, "x-forwarded-proto") != "http";
  return request.is_encrypted || http::is_loopback(request.peer);
}

std::string client_address(const http::Request& request, const AuthSettings& settings) {
  const std::string forwarded =
      is_from_proxy(request, settings) ? last_forwarded(request, "x-forwarded-for") : "";
  return http::is_numeric_address(forwarded) ? forwarded : request.peer;
}

std::string_view bearer_token(const http::Request& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view header = request.header("authorization");
  return lower_case(header.substr(0, scheme.size())) == scheme ? trimmed(header.substr(scheme.size())) : "";
}

}  // namespace

Authenticator::Session::Session(Authenticator& authenticator, http::Exchange& exchange)
    : authenticator_(authenticator), connection_(exchange.connection()) {
  const auto rules = authenticator.rules();
  const http::Request& request = exchange.request();
  const bool has_token = !bearer_token(request).empty();
  if (has_token && !has_travelled_safely(request, rules->settings)) {
    throw http::Problem(
        403,
        "a token is refused over plain HTTP, and this one should be revoked; an administrator can "
        "give [web] a certificate, or name a proxy that has one");
  }
  try {
    identify(*this, *rules, exchange);
    authenticator.admit(*this);
  } catch (const InvalidToken& error) {
    if (!authenticator.failures_by_address_.allows(client_address(request, rules->settings),
                                                   failures_per_second))
      throw http::try_later(429,
                            fmt::format("too many requests from your address have failed: {}", error.what()));
    throw http::Problem(401, error.what(),
                        {{"WWW-Authenticate", has_token ? R"(Bearer realm="tutti", error="invalid_token")"
                                                        : R"(Bearer realm="tutti")"}});
  }
}

Authenticator::Session::~Session() {
  const std::scoped_lock lock(authenticator_.mutex_);
  authenticator_.sessions_.erase(entry_);
  --authenticator_.sessions_by_user_[identity_.user.name];
  connection_.serves_user = false;
}

void Authenticator::Session::end_with_token() {
  const std::scoped_lock lock(authenticator_.mutex_);
  is_open_ended_ = true;
  connection_.cut_after(identity_.expires - this_second(net::wall_clock()));
  if (!is_valid(*this, *authenticator_.rules_)) connection_.cut.request_stop();
}

std::shared_ptr<const Authenticator::Rules> Authenticator::rules() {
  const std::scoped_lock lock(mutex_);
  return rules_;
}

void Authenticator::identify(Session& session, const Rules& rules, const http::Exchange& exchange) {
  const std::string_view token = bearer_token(exchange.request());
  if (token.empty())
    throw InvalidToken("send a token, as `Authorization: Bearer TOKEN`; `tutti token create` makes one");

  Identity& identity = session.identity_;
  if (rules.issuer && !token.starts_with(token_prefix)) {
    const auto [user, expires] = rules.issuer->verify(token, exchange.stop_token());
    identity = {.key = rules.members.key_of(client::Role::user, user), .expires = expires};
    if (identity.key.empty())
      throw http::Problem(403,
                          fmt::format("the user {} is not enrolled; ask an administrator", excerpt(user)));
    session.issuer_ = rules.issuer;
  } else {
    const StoredToken* stored = rules.tokens.find(session.token_hash_ = hash_of_token(token));
    if (stored == nullptr || stored->expires <= net::wall_clock())
      throw InvalidToken(
          "the token is not known, or has expired or been revoked; `tutti token create` makes a new one");
    identity = {{}, stored->key, stored->read_only, stored->expires, stored->id};
  }
  const Member* user = rules.members.find(identity.key);
  if (user == nullptr) throw InvalidToken("the token's user has been revoked");
  identity.user = *user;
}

bool Authenticator::is_valid(const Session& session, const Rules& rules) {
  const Member* user = rules.members.find(session.identity_.key);
  return user != nullptr && *user == session.identity_.user &&
         (session.issuer_ ? session.issuer_ == rules.issuer
                          : rules.tokens.find(session.token_hash_) != nullptr);
}

void Authenticator::admit(Session& session) {
  const std::scoped_lock lock(mutex_);
  if (!is_valid(session, *rules_)) throw InvalidToken("the token has just been revoked");
  const AuthSettings& settings = rules_->settings;
  const std::string& user = session.identity_.user.name;
  if (!requests_by_user_.allows(user, settings.requests_per_second))
    throw http::try_later(429,
                          fmt::format("a user may make {} requests a second", settings.requests_per_second));
  if (sessions_by_user_[user] >= settings.open_requests)
    throw http::try_later(429,
                          fmt::format("a user may have {} requests open at a time", settings.open_requests));
  ++sessions_by_user_[user];
  session.entry_ = sessions_.insert(sessions_.end(), &session);
  session.connection_.serves_user = true;
  session.connection_.cut_after(forever);
}

void Authenticator::reload(AuthSettings settings, Members members, TokenTable tokens) {
  // The request that has revoked its own token gets its answer.
  constexpr Seconds time_to_finish{2};
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<OidcIssuer> issuer = rules_->issuer;
  if (settings.oidc != rules_->settings.oidc)
    issuer = settings.oidc ? std::make_shared<OidcIssuer>(*settings.oidc) : nullptr;
  const auto before =
      std::exchange(rules_, std::make_shared<const Rules>(Rules{std::move(settings), std::move(members),
                                                                std::move(tokens), std::move(issuer)}));
  for (Session* session : sessions_) {
    if (is_valid(*session, *rules_) || !is_valid(*session, *before)) continue;
    session->is_open_ended_ ? void(session->connection_.cut.request_stop())
                            : session->connection_.cut_after(time_to_finish);
  }
}

}  // namespace tutti::auth
