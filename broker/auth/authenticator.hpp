// Finds the user behind a request's bearer token, and holds each user to their share of the server. Any
// thread may call this.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "broker/auth/oidc_issuer.hpp"
#include "broker/http/address_range.hpp"
#include "broker/http/exchange.hpp"
#include "broker/http/rate_limiter.hpp"
#include "core/members/tokens.hpp"

namespace tutti::auth {

struct AuthSettings {
  std::vector<http::AddressRange> proxies;  // that end TLS in front of the broker
  std::optional<OidcSettings> oidc;
  std::int64_t requests_per_second = 5000;  // of one user
  std::int64_t open_requests = 1500;        // likewise
};

struct Identity {
  Member user;
  std::string key;  // the user's public key
  bool read_only = false;
  Time expires{};
  std::string token_id;  // empty for an OIDC issuer's token
};

class Authenticator {
 public:
  // One request of a user, while it is under way. If the token is revoked meanwhile, the connection is cut.
  class Session {
   public:
    // Throws http::Problem.
    Session(Authenticator& authenticator, http::Exchange& exchange);
    Session(const Session&) = delete;
    ~Session();

    [[nodiscard]] const Identity& identity() const { return identity_; }
    // For a response that has no end of its own.
    void end_with_token();

   private:
    friend class Authenticator;

    Authenticator& authenticator_;
    http::Connection& connection_;
    std::string token_hash_;
    std::shared_ptr<OidcIssuer> issuer_;  // if the token is that one's
    Identity identity_;
    bool is_open_ended_ = false;
    std::list<Session*>::iterator entry_;
  };

  Authenticator(AuthSettings settings, Members members, TokenTable tokens) {
    reload(std::move(settings), std::move(members), std::move(tokens));
  }

  void reload(AuthSettings settings, Members members, TokenTable tokens);

 private:
  struct Rules {
    AuthSettings settings;
    Members members;
    TokenTable tokens;
    std::shared_ptr<OidcIssuer> issuer;
  };

  std::shared_ptr<const Rules> rules();
  static void identify(Session& session, const Rules& rules, const http::Exchange& exchange);
  static bool is_valid(const Session& session, const Rules& rules);
  void admit(Session& session);

  http::RateLimiter requests_by_user_;
  http::RateLimiter failures_by_address_;
  std::mutex mutex_;  // guards the rest
  std::shared_ptr<const Rules> rules_ = std::make_shared<const Rules>();
  std::list<Session*> sessions_;
  std::map<std::string, std::int64_t> sessions_by_user_;
};

}  // namespace tutti::auth
