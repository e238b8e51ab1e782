tutti_library(tutti_replay PUBLIC tutti_model PRIVATE tutti_engine tutti_formats tutti_ledger ZLIB::ZLIB)
