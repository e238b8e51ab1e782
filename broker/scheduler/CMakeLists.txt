tutti_library(tutti_scheduler PUBLIC tutti_jobs Boost::headers)
