if(NOT TUTTI_FUZZERS)
  return()
endif()

add_custom_target(fuzzers)

# tutti_fuzzers(libraries...): one libFuzzer program for each source file in the folder.
function(tutti_fuzzers)
  tutti_sources(sources)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    target_link_libraries(${name} PRIVATE -fsanitize=fuzzer ${ARGN})
    add_dependencies(fuzzers ${name})
  endforeach()
endfunction()

tutti_add_folders(.)
