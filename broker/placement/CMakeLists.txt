tutti_library(tutti_placement PUBLIC tutti_model PRIVATE Boost::headers)
