tutti_library(tutti_store PUBLIC tutti_model PRIVATE tutti_process PkgConfig::sqlite3 ZLIB::ZLIB)
