tutti_library(tutti_batch PUBLIC tutti_backends nlohmann_json::nlohmann_json)
