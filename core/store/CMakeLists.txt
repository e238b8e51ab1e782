tutti_library(tutti_store PUBLIC tutti_model PRIVATE tutti_process SQLite::SQLite3 ZLIB::ZLIB)
