tutti_library(tutti_flux PUBLIC tutti_batch PRIVATE nlohmann_json::nlohmann_json)
