tutti_library(tutti_protocol PUBLIC tutti_model PRIVATE msgpack-cxx)
