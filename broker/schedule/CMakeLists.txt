tutti_library(tutti_schedule PUBLIC tutti_model PRIVATE Boost::headers)
