tutti_backend(SOURCE pbs:PATH HOLDS reservation granted placeholder PUBLIC tutti_batch)
