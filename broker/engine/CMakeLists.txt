tutti_library(tutti_engine PUBLIC tutti_jobs)
