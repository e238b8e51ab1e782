// Reads broker.toml, together with the files of keys, members and tokens that belong to it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "broker/clusters/settings.hpp"
#include "broker/daemon/notify_command.hpp"
#include "broker/store/store_location.hpp"
#include "broker/streams/stream_server.hpp"
#include "broker/web/web_server.hpp"
#include "core/members/members.hpp"
#include "core/members/tokens.hpp"
#include "core/net/keys.hpp"
#include "core/net/log.hpp"

namespace tutti::broker {

struct BrokerConfig {
  std::filesystem::path path;
  std::vector<std::string> listen;  // never empty
  std::string advertised_url;       // where a standby sends members on to, while this broker leads
  std::string advertised_web_url;   // likewise for HTTP; empty without [web]
  std::optional<web::WebSettings> web;
  net::KeyPair keys;
  std::filesystem::path state;
  StoreLocation store;
  std::filesystem::path members_file;
  Members members;
  std::filesystem::path tokens_file;
  TokenTable tokens;
  Seconds max_token_lifetime = std::chrono::days{365};
  LogSettings log;
  Settings settings;
  FileSettings files;
  NotifySettings notify;
  std::string policy_text;  // the file's own; see policy_text.hpp

  // Set if a link names a cluster that is not enrolled. That error fails `--check`, and fails a reload that
  // changes the links. Otherwise it is only a warning, because a broker must be able to restart after a
  // linked cluster was revoked.
  std::optional<std::string> unenrolled_link_error;
  std::vector<std::string> warnings;  // of settings that are valid, and will not do what they seem to
};

// Throws InputError, with the file and the line.
BrokerConfig read_config(const std::filesystem::path& path);

// Sets what the tables of policy_text.hpp say, and the defaults for those that `file` lacks.
void read_policy_tables(const Value& file, BrokerConfig& config);

// Throws InputError if `fresh` differs from `old` in a setting that only a restart can change.
void require_reloadable(const BrokerConfig& old, const BrokerConfig& fresh);

}  // namespace tutti::broker
