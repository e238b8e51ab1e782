tutti_library(tutti_placement PUBLIC tutti_match tutti_model PRIVATE Boost::headers)
