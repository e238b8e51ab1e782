tutti_backend(SOURCE kubernetes:PATH HOLDS placeholder reservation PUBLIC tutti_batch PRIVATE CURL::libcurl)
target_compile_definitions(tutti_kubernetes PRIVATE TUTTI_VERSION="${PROJECT_VERSION}")
