// broker.toml, with the key and the members that it names.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "broker/clusters/settings.hpp"
#include "core/members/members.hpp"
#include "core/net/keys.hpp"
#include "core/net/log.hpp"

namespace tutti::broker {

struct BrokerConfig {
  std::filesystem::path path;
  std::string listen;
  std::string web_listen;  // empty for no status page
  net::KeyPair keys;
  std::filesystem::path store;
  std::filesystem::path members_file;
  Members members;
  LogSettings log;
  Settings settings;

  // A link to a cluster that is not enrolled. It fails a check, and a reload that changes the links, but must
  // not keep a broker from restarting after a cluster was revoked.
  std::optional<std::string> unenrolled_link_error;
};

// Throws InputError.
BrokerConfig read_config(const std::filesystem::path& path);

}  // namespace tutti::broker
