// JSON, for the batch systems that speak it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace tutti::agent {

using Json = nlohmann::json;

// The value as compact text. Bytes that are not UTF-8 are replaced.
inline std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tutti::agent
