tutti_library(tutti_match PUBLIC tutti_model PRIVATE Boost::boost)
