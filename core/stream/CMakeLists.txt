tutti_library(tutti_stream PUBLIC tutti_process tutti_protocol Threads::Threads PRIVATE Boost::headers OpenSSL::SSL)
