tutti_library(tutti_model PUBLIC fmt::fmt)
