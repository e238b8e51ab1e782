tutti_library(tutti_test_federation PUBLIC tutti_formats tutti_process)
target_compile_definitions(tutti_test_federation PRIVATE
  TUTTI_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" TUTTI_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tutti_test_federation tutti tutti-broker tutti-agent tutti-shepherd)
