#include "broker/auth/oidc_issuer.hpp"

#include <algorithm>

#include "broker/http/address_range.hpp"
#include "broker/http/message.hpp"
#include "core/formats/file.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/net/curl.hpp"
#include "core/net/log.hpp"
#include "core/net/loop.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::auth {
namespace {

// A forged token makes the broker look for a new key, and must not let anyone flood the issuer.
constexpr Seconds time_between_fetches{1};
// How long the keys stay good, past their refresh, while the issuer does not answer.
constexpr Seconds longest_outage = std::chrono::hours{1};

bool is_on_loopback(const std::string& url) {
  const std::string host = net::CurlUrl(url).get(CURLUPART_HOST);
  return host == "localhost" || host == "[::1]" || http::is_loopback(host);
}

// Throws InputError.
Value fetch_json(const std::string& url, const std::filesystem::path& ca_file) {
  constexpr long timeout_seconds = 5;
  if (!is_tamperproof_url(url)) throw InputError(excerpt(url) + " is not an https URL");
  std::string body;
  const curl_write_callback append = [](char* bytes, std::size_t, std::size_t count, void* into) {
    return static_cast<std::string*>(into)->append(bytes, count).size() <= mebibyte ? count : 0;
  };
  net::CurlTransfer curl(url);
  curl.set(CURLOPT_WRITEFUNCTION, append);
  curl.set(CURLOPT_WRITEDATA, &body);
  curl.set(CURLOPT_TIMEOUT, timeout_seconds);
  curl.set(CURLOPT_FAILONERROR, 1L);
  if (is_on_loopback(url)) curl.set(CURLOPT_NOPROXY, "*");
  if (!ca_file.empty()) curl.set(CURLOPT_CAINFO, ca_file.c_str());
  if (curl_easy_perform(curl.handle()) != CURLE_OK)
    throw InputError(fmt::format("{}: {}", url, curl.message()));
  return load_json(body, url);
}

KeySet discover_keys(const OidcSettings& settings) {
  const std::string& issuer = settings.issuer;
  const Value discovery =
      fetch_json(issuer.substr(0, issuer.find_last_not_of('/') + 1) + "/.well-known/openid-configuration",
                 settings.ca_file);
  if (const Value& named = discovery.at("issuer"); named.as_text() != issuer)
    named.fail(
        fmt::format("the issuer calls itself {}; write exactly that under [web.oidc]", excerpt(named.text)));
  return KeySet(fetch_json(discovery.at("jwks_uri").as_text(), settings.ca_file));
}

void pause_unless_cut(Millis time, const std::stop_token& stop) {
  if (!stream::pause_for(time, stop)) throw stream::LinkError("the connection was cut");
}

Time as_claimed_time(const Value& claim) {
  return Time{
      Seconds{static_cast<std::int64_t>(std::clamp<double>(claim.as_number(), 0, longest_span.count()))}};
}

}  // namespace

bool is_tamperproof_url(const std::string& url) {
  return url.starts_with("https://") || (url.starts_with("http://") && is_on_loopback(url));
}

// The claims come first, so that another issuer's token causes no request to this one.
OidcIssuer::Subject OidcIssuer::verify(std::string_view text, const std::stop_token& stop) {
  const Jwt token(text);
  Subject subject = subject_of(token.claims);
  if (!is_signed(token, stop)) throw InvalidToken("the token is not signed with a key of its issuer");
  return subject;
}

OidcIssuer::Subject OidcIssuer::subject_of(const Value& claims) const try {
  constexpr Seconds clock_difference{60};
  const Instant now = net::wall_clock();
  if (claims.at("iss").as_text() != settings_.issuer)
    throw InvalidToken("the token is from an issuer that this broker does not trust");
  if (const auto named = claims.at("aud").as_texts();
      std::ranges::find_first_of(named, settings_.audiences) == named.end())
    throw InvalidToken("the token is meant for another audience than this broker");
  const Time expires = as_claimed_time(claims.at("exp"));
  if (expires <= now) throw InvalidToken("the token has expired");
  if (const Value* start = claims.find("nbf");
      start != nullptr && as_claimed_time(*start) > now + clock_difference)
    throw InvalidToken("the token is not valid yet");
  // Many issuers let anyone type in any address.
  if (const Value* verified = claims.find("email_verified");
      settings_.user_claim == "email" && verified != nullptr && !verified->as_bool())
    throw InvalidToken("the issuer has not verified the token's email address");
  if (claims.find(settings_.user_claim) == nullptr)
    throw InvalidToken(
        fmt::format("the token lacks the claim {}, which names its user", excerpt(settings_.user_claim)));
  return {claims.at(settings_.user_claim).as_text(), expires};
} catch (const InputError& error) {
  throw InvalidToken(fmt::format("the token cannot be used: {}", error.what()));
}

bool OidcIssuer::is_signed(const Jwt& token, const std::stop_token& stop) {
  const auto asked = Clock::now();
  const auto verifies = [&](const Keys& keys) {
    return keys.set && asked < keys.fetched + settings_.key_refresh + longest_outage &&
           keys.set->verifies(token);
  };
  Keys keys = known_keys();
  std::unique_lock fetching(fetching_, std::defer_lock);
  if (verifies(keys)) {
    // One request refreshes the keys, and the others do not wait for it.
    if (asked < keys.tried + settings_.key_refresh || !fetching.try_lock()) return true;
  } else {
    while (!fetching.try_lock()) pause_unless_cut(Millis{20}, stop);
  }
  keys = known_keys();
  if (keys.tried < asked) keys = fetch_keys(stop);
  fetching.unlock();

  if (verifies(keys)) return true;
  if (keys.fetched == keys.tried) return false;
  throw http::try_later(503, "the broker cannot get the keys of the token's issuer; its log says why");
}

OidcIssuer::Keys OidcIssuer::known_keys() {
  const std::scoped_lock lock(mutex_);
  return keys_;
}

OidcIssuer::Keys OidcIssuer::fetch_keys(const std::stop_token& stop) {
  Keys keys = known_keys();
  pause_unless_cut(std::chrono::ceil<Millis>(keys.tried + time_between_fetches - Clock::now()), stop);
  keys.tried = Clock::now();
  try {
    keys.set = std::make_shared<const KeySet>(discover_keys(settings_));
    keys.fetched = keys.tried;
  } catch (const InputError& error) {
    log_warning(fmt::format("cannot get the keys of the OIDC issuer: {}", error.what()));
  }
  const std::scoped_lock lock(mutex_);
  return keys_ = keys;
}

}  // namespace tutti::auth
