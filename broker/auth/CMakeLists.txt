tutti_library(tutti_auth PUBLIC tutti_http tutti_members PRIVATE tutti_net CURL::libcurl OpenSSL::Crypto)
