find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising GoogleTest's macros takes longer than it saves.
if(NOT TUTTI_BENCHMARKS)
  add_compile_options(-O0)
endif()

tutti_add_folders(core agent broker .)
