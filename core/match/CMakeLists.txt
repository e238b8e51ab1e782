tutti_library(tutti_match PUBLIC tutti_model PRIVATE Boost::headers)

# The innermost loops count bits, and x86-64's baseline has no instruction for that.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(tutti_match PRIVATE -mpopcnt)
endif()
