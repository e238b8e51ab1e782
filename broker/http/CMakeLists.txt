tutti_library(tutti_http PUBLIC tutti_report tutti_stream PRIVATE tutti_net CURL::libcurl)
