add_executable(slurm_demo main.cpp)
set_target_properties(slurm_demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(slurm_demo PRIVATE tutti_test_sites)
