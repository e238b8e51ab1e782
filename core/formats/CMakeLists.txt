tutti_library(tutti_formats
  PUBLIC tutti_match tutti_model
  PRIVATE tutti_protocol Boost::headers nlohmann_json::nlohmann_json PkgConfig::libyaml simdjson::simdjson tomlplusplus::tomlplusplus)
