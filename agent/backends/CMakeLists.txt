tutti_library(tutti_backends PUBLIC tutti_formats tutti_net tutti_shepherd)
add_subdirectory(batch)
add_subdirectory(flux)
add_subdirectory(slurm)
