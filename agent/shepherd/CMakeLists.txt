tutti_library(tutti_shepherd PUBLIC tutti_files)

# Compute nodes may have nothing but the C library. Debian has no static fmt, so the program's sources are compiled a
# second time, with fmt from its headers.
add_library(tutti_shepherd_standalone STATIC)
foreach(library tutti_model tutti_process tutti_protocol tutti_stream tutti_files tutti_shepherd)
  get_target_property(sources ${library} SOURCES)
  target_sources(tutti_shepherd_standalone PRIVATE ${sources})
endforeach()
set_target_properties(tutti_shepherd_standalone PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(tutti_shepherd_standalone PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(tutti_shepherd_standalone PRIVATE -ffunction-sections)
find_library(TUTTI_STATIC_SSL libssl.a REQUIRED)
find_library(TUTTI_STATIC_CRYPTO libcrypto.a REQUIRED)
target_link_libraries(tutti_shepherd_standalone PUBLIC fmt::fmt-header-only Threads::Threads
  PRIVATE msgpack-cxx Boost::headers ${TUTTI_STATIC_SSL} ${TUTTI_STATIC_CRYPTO} ${CMAKE_DL_LIBS})

tutti_program(tutti-shepherd tutti_shepherd_standalone)
target_link_options(tutti-shepherd PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(tutti-shepherd PROPERTIES INSTALL_RPATH "")
