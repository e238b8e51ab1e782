tutti_library(tutti_site_fixture PUBLIC tutti_test_sites GTest::gmock)
target_compile_options(tutti_site_fixture PRIVATE -O0)
