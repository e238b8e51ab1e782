tutti_library(tutti_files PUBLIC tutti_stream PRIVATE Boost::headers OpenSSL::Crypto)
