tutti_library(tutti_replay PUBLIC tutti_engine PRIVATE tutti_formats tutti_ledger ZLIB::ZLIB)
