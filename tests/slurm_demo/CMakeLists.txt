# Only this demo needs MPI.
pkg_check_modules(mpich QUIET IMPORTED_TARGET mpich)
if(NOT mpich_FOUND)
  return()
endif()

add_executable(primes ${PROJECT_SOURCE_DIR}/config/examples/primes.cpp)
set_target_properties(primes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(primes PRIVATE PkgConfig::mpich)

tutti_sources(sources)
add_executable(slurm_demo main.cpp ${sources})
set_target_properties(slurm_demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_definitions(slurm_demo PRIVATE PRIMES_PROGRAM="$<TARGET_FILE:primes>")
target_link_libraries(slurm_demo PRIVATE tutti_narration)
add_dependencies(slurm_demo primes)
