# coupled.yaml compiles this at each site. The target is here so that the compiler's warnings and the linter see it.
add_executable(heat heat.cpp)
set_target_properties(heat PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
