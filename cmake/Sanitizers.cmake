if(NOT TUTTI_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${TUTTI_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(-fsanitize=${TUTTI_SANITIZE})
# As two shared libraries, GCC's ASan and UBSan do not share their settings, and UBSan ignores log_path.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND TUTTI_SANITIZE MATCHES "address")
  add_link_options(-static-libasan -static-libubsan)
endif()

# Nobody reads a daemon's or a shepherd's standard error in a test, so the programs write their reports to a folder.
# It is under /tmp because a shepherd may run as an account that cannot reach the build.
string(MD5 build_hash ${PROJECT_BINARY_DIR})
set(reports /tmp/tutti-sanitizer-reports-${build_hash})
file(CREATE_LINK ${reports} ${PROJECT_BINARY_DIR}/sanitizer-reports SYMBOLIC)
add_library(tutti_sanitizer_options OBJECT ${PROJECT_SOURCE_DIR}/tests/sanitizers/options.cpp)
target_compile_definitions(tutti_sanitizer_options PRIVATE TUTTI_REPORTS="${reports}")
