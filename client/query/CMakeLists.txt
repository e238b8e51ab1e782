tutti_library(tutti_query PUBLIC tutti_match PRIVATE tutti_formats)
