tutti_library(tutti_net
  PUBLIC tutti_model tutti_stream Boost::headers Threads::Threads
  PRIVATE tutti_formats cppzmq CURL::libcurl OpenSSL::Crypto spdlog::spdlog)
