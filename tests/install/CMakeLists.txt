add_test(NAME Installed.FromThePackageTheDemoAndTheOperationsPageRun
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from-package ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(Installed.FromThePackageTheDemoAndTheOperationsPageRun
  PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)

# from-tarball compiles this itself, for the old C library. The target is here so that the linter sees it.
add_library(nss_directory MODULE EXCLUDE_FROM_ALL nss_directory.cpp)
set_target_properties(nss_directory PROPERTIES UNITY_BUILD OFF)
