tutti_backend(SOURCE flux:URI PUBLIC tutti_batch PRIVATE nlohmann_json::nlohmann_json)
tutti_embed(tutti_flux python/launcher.py python/relay.py python/task_defaults.py)
