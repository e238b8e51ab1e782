tutti_test(spool_test stale_spool tutti_test_sites)
target_compile_definitions(spool_test PRIVATE STALE_SPOOL_LIBRARY="$<TARGET_FILE:stale_spool>")
# Only libraries later on the line call what stale_spool replaces, so the linker would drop it as unneeded.
target_link_options(spool_test PRIVATE LINKER:--no-as-needed)
