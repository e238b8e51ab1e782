tutti_library(tutti_command PUBLIC tutti_formats PRIVATE Boost::headers)
target_compile_definitions(tutti_command PRIVATE TUTTI_VERSION="${PROJECT_VERSION}")
