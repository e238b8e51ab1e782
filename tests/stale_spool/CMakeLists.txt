add_library(stale_spool SHARED stale_spool.cpp)
# It is loaded before the sanitizers' own libraries, and replaces functions that fortifying would inline.
target_compile_options(stale_spool PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(stale_spool PRIVATE -fno-sanitize=all)
target_link_libraries(stale_spool PRIVATE ${CMAKE_DL_LIBS})
