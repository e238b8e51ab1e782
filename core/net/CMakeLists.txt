tutti_library(tutti_net
  PUBLIC tutti_model Boost::boost Threads::Threads
  PRIVATE tutti_formats tutti_process cppzmq spdlog::spdlog)
