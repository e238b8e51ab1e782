// Checks the tokens of an OpenID Connect issuer, against the keys that it publishes. Any thread may call
// this.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "broker/auth/jwt.hpp"
#include "core/model/time.hpp"

namespace tutti::auth {

struct OidcSettings {
  std::string issuer;
  std::vector<std::string> audiences;  // a token must be for one of them
  std::string user_claim;
  std::filesystem::path ca_file;  // empty for the host's authorities
  Seconds key_refresh = std::chrono::minutes{5};

  bool operator==(const OidcSettings&) const = default;
};

// Whether nobody on the way could change what the URL gives: it is https, or on loopback.
bool is_tamperproof_url(const std::string& url);

class OidcIssuer {
 public:
  struct Subject {
    std::string user;
    Time expires{};
  };

  explicit OidcIssuer(OidcSettings settings) : settings_(std::move(settings)) {}

  // Throws InvalidToken, or http::Problem if the issuer's keys cannot be had.
  Subject verify(std::string_view text, const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;

  struct Keys {
    std::shared_ptr<const KeySet> set;
    Clock::time_point fetched;
    Clock::time_point tried;  // later than `fetched` if the last try failed
  };

  [[nodiscard]] Subject subject_of(const Value& claims) const;
  bool is_signed(const Jwt& token, const std::stop_token& stop);
  Keys known_keys();
  Keys fetch_keys(const std::stop_token& stop);

  const OidcSettings settings_;
  std::mutex fetching_;
  std::mutex mutex_;  // guards `keys_`
  Keys keys_;
};

}  // namespace tutti::auth
