tutti_test(system_test tutti_test_federation tutti_net tutti_protocol)
add_dependencies(system_test generated_files)
target_compile_definitions(system_test PRIVATE TUTTI_CMAKE="${CMAKE_COMMAND}")
