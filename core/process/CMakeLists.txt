tutti_library(tutti_process PUBLIC tutti_model)
