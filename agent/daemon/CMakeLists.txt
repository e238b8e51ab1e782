tutti_library(tutti_agent PUBLIC tutti_backends tutti_command PRIVATE tutti_flux tutti_ledger tutti_slurm tutti_store)
tutti_program(tutti-agent tutti_agent)
add_dependencies(tutti-agent tutti-shepherd)
