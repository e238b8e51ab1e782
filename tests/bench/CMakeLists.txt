if(NOT TUTTI_BENCHMARKS)
  return()
endif()
find_package(benchmark REQUIRED)

add_custom_target(bench)

# tutti_benchmark(NAME libraries...): `make bench` runs it alone, once everything is built.
add_custom_target(benchmarks)
function(tutti_benchmark name)
  tutti_sources(sources)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE benchmark::benchmark_main ${ARGN})
  add_dependencies(benchmarks ${name})
  add_custom_target(run_${name} COMMAND ${name} USES_TERMINAL)
  add_dependencies(run_${name} benchmarks)
  add_dependencies(bench run_${name})
endfunction()

tutti_add_folders(.)
