tutti_test(system_test tutti_test_federation tutti_net tutti_protocol)
target_compile_definitions(system_test PRIVATE TUTTI_HEAT="$<TARGET_FILE:heat>")
add_dependencies(system_test heat generated_files)
target_compile_definitions(system_test PRIVATE TUTTI_CMAKE="${CMAKE_COMMAND}")
