tutti_backend(SOURCE slurm:PATH HOLDS reservation granted placeholder PUBLIC tutti_batch)
