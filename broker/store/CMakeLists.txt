tutti_library(tutti_broker_store PUBLIC tutti_net tutti_store PRIVATE tutti_process Boost::headers PkgConfig::libpq)
