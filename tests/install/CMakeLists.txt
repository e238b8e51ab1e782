add_test(NAME Installed.FromThePackageTheDemoAndTheOperationsPageRun
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from-package ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(Installed.FromThePackageTheDemoAndTheOperationsPageRun
  PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
