tutti_backend(SOURCE slurm:PATH PUBLIC tutti_batch PRIVATE tutti_ledger)
