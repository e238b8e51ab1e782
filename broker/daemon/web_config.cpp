#include "broker/daemon/web_config.hpp"

#include <fmt/core.h>

#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

stream::HostAndPort parse_web_address(std::string_view text) {
  stream::HostAndPort address =
      stream::parse_host_and_port(text.find(':') == std::string_view::npos ? ':' + std::string(text) : text);
  if (address.host.empty() || address.host == "localhost") address.host = "127.0.0.1";
  if (!http::is_numeric_address(address.host) || address.port < 1 || address.port > 65535)
    throw InputError(excerpt(text) + " is not an address; write it like 127.0.0.1:7471");
  return address;
}

std::optional<stream::Certificate> read_certificate(const Value& table) {
  const Value* chain = table.find("certificate");
  const Value* key = table.find("key-file");
  if (chain == nullptr && key != nullptr) key->fail("key-file needs a certificate beside it");
  if (chain == nullptr) return std::nullopt;
  try {
    return stream::Certificate(as_path(*chain), as_path(key != nullptr ? *key : *chain));
  } catch (const InputError& error) {
    chain->fail(fmt::format("{}{}", error.what(),
                            key != nullptr ? "" : "; if the key is in another file, name that in key-file"));
  }
}

Seconds as_positive_duration(const Value& value) {
  const Seconds duration = as_duration(value);
  if (duration < Seconds{1} || duration > std::chrono::years{100})
    value.fail(fmt::format("{} must be at least 1s, and have an end", value.key));
  return duration;
}

auth::OidcSettings read_oidc(const Value& table) {
  allow_keys(table, {"issuer", "audience", "user-claim", "ca-file", "key-refresh"});
  auth::OidcSettings oidc{table.at("issuer").as_text(), table.at("audience").as_texts(),
                          table.at("user-claim").as_text()};
  if (!auth::is_tamperproof_url(oidc.issuer))
    table.at("issuer").fail("issuer must be an https URL, unless it is on loopback");
  if (oidc.audiences.empty())
    table.at("audience").fail("audience is empty; give the `aud` of tokens for this broker");
  if (const Value* value = table.find("ca-file")) oidc.ca_file = as_path(*value);
  if (const Value* value = table.find("key-refresh")) oidc.key_refresh = as_positive_duration(*value);
  return oidc;
}

auth::AuthSettings read_auth(const Value& table) {
  constexpr std::int64_t most = 1'000'000;
  auth::AuthSettings auth;
  if (const Value* proxies = table.find("proxies")) {
    for (const Value& proxy : proxies->as_one_or_more())
      auth.proxies.push_back(parsed(proxy, [](std::string_view text) { return http::AddressRange(text); }));
  }
  if (const Value* oidc = table.find("oidc")) auth.oidc = read_oidc(*oidc);
  if (const Value* value = table.find("requests-per-second"))
    auth.requests_per_second = value->as_integer(1, most);
  if (const Value* value = table.find("connections-per-user"))
    auth.open_requests = value->as_integer(1, most);
  return auth;
}

}  // namespace

void read_web_table(const Value& table, BrokerConfig& config) {
  allow_keys(table,
             {"listen", "advertise", "certificate", "key-file", "proxies", "require-sign-in",
              "max-token-lifetime", "connections", "connections-per-user", "requests-per-second", "oidc"});
  web::WebSettings& web = config.web.emplace();
  if (const Value* value = table.find("listen")) web.address = parsed(*value, parse_web_address);
  web.server.certificate = read_certificate(table);
  web.auth = read_auth(table);
  if (const Value* value = table.find("connections")) web.server.max_connections = value->as_integer(1);
  if (const Value* value = table.find("require-sign-in")) web.requires_sign_in = value->as_bool();
  if (const Value* value = table.find("max-token-lifetime"))
    config.max_token_lifetime = as_positive_duration(*value);

  if (!web.server.certificate && web.auth.proxies.empty() && !http::is_loopback(web.address.host)) {
    config.warnings.push_back(fmt::format(
        "{}: [web] has neither a certificate nor proxies, so tokens from other hosts will be refused",
        table.place()));
  }
}

}  // namespace tutti::broker
