tutti_library(tutti_formats
  PUBLIC tutti_match tutti_model
  PRIVATE PkgConfig::libyaml simdjson::simdjson tomlplusplus::tomlplusplus)
