// What a BrokerClient needs to know, and how to read that from a user's configuration file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/model/time.hpp"
#include "core/net/endpoint.hpp"

namespace tutti::client {

struct ClientSettings {
  net::BrokerEndpoint broker;
  Millis timeout = Seconds{10};  // how long a request is repeated before the client gives up
  std::string origin;            // the file that these settings came from, if any, for error messages
  std::function<void(std::string_view)> on_notice = [](std::string_view) {};
};

// Reads a user's file, such as users/alice.toml, and the key file that it names. Throws InputError.
ClientSettings read_client_settings(const std::filesystem::path& path);

}  // namespace tutti::client
