tutti_test(tarball_test tutti_test_sites TIMEOUT 900)
target_compile_definitions(tarball_test PRIVATE
  TUTTI_TARBALL="${PROJECT_BINARY_DIR}/tutti-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}.tar.gz")
