tutti_library(tutti_net
  PUBLIC tutti_model Boost::headers Threads::Threads
  PRIVATE tutti_formats tutti_process cppzmq CURL::libcurl spdlog::spdlog)
# Only Linux's own tcp.h has a connection's count of bytes, and it clashes with the C library's, which Asio includes.
set_source_files_properties(connection_table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
