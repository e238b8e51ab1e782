tutti_test(spool_test stale_spool tutti_test_sites)
target_compile_definitions(spool_test PRIVATE STALE_SPOOL_LIBRARY="$<TARGET_FILE:stale_spool>")
