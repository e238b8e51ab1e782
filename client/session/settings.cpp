#include "client/session/settings.hpp"

#include "core/formats/toml.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti::client {

ClientSettings read_client_settings(const std::filesystem::path& path) {
  const auto file = read_toml_file(path);
  if (file.find("source") || file.find("listen"))
    file.fail("this is a daemon's file; a command needs a user's, from users/");
  allow_keys(file, {"broker", "broker-key", "key-file", "proxy"});
  return {.broker = net::read_broker_endpoint(file), .origin = path.string()};
}

}  // namespace tutti::client
