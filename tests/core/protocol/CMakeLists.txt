tutti_test(protocol_test tutti_protocol)
target_compile_definitions(protocol_test PRIVATE RELEASED_WIRE="${CMAKE_CURRENT_SOURCE_DIR}/released_wire.txt")
