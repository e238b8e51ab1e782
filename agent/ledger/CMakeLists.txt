tutti_library(tutti_ledger PUBLIC tutti_match tutti_protocol PRIVATE Boost::headers)
