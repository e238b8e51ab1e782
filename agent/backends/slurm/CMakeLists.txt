tutti_library(tutti_slurm PUBLIC tutti_batch)
