tutti_backend(SOURCE flux:URI HOLDS reservation placeholder PUBLIC tutti_batch)
tutti_embed(tutti_flux python/launcher.py python/relay.py python/task_defaults.py)
