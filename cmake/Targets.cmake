# One target a folder. A folder's sources are all of its .cpp files; main.cpp belongs to its program.

# Adds every folder beneath the given ones that has a CMakeLists.txt.
function(tutti_add_folders)
  foreach(parent IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
    foreach(list IN LISTS lists)
      get_filename_component(folder ${list} DIRECTORY)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

function(tutti_sources result)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# tutti_library(NAME [PUBLIC libraries...] [PRIVATE libraries...])
function(tutti_library name)
  tutti_sources(sources)
  add_library(${name} STATIC ${sources})
  # Listing the headers puts the project's root on the include path, and lets `make test-standalone` compile each.
  file(GLOB headers CONFIGURE_DEPENDS *.hpp)
  target_sources(${name} PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${headers})
  target_link_libraries(${name} ${ARGN})
endfunction()

# tutti_embed(NAME files...) makes each file a string literal, FILE.inc, so that a program needs nothing beside it.
function(tutti_embed name)
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    get_filename_component(file ${file} NAME)
    file(CONFIGURE OUTPUT ${file}.inc CONTENT "R\"file(@text@)file\"" @ONLY)
  endforeach()
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# tutti_program(NAME libraries...)
function(tutti_program name)
  add_executable(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE TUTTI_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE ${ARGN} $<TARGET_NAME_IF_EXISTS:tutti_sanitizer_options>)
  install(TARGETS ${name} RUNTIME_DEPENDENCY_SET libraries)
endfunction()

# tutti_test(NAME libraries... [TIMEOUT seconds]). Its tests have NAME as their label, for `ctest -L`.
function(tutti_test name)
  cmake_parse_arguments(test "" TIMEOUT "" ${ARGN})
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 300)
  endif()
  tutti_sources(sources)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  # Optimising GoogleTest's macros takes longer than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock ${test_UNPARSED_ARGUMENTS}
    $<TARGET_NAME_IF_EXISTS:tutti_sanitizer_options>)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${test_TIMEOUT} LABELS ${name})
endfunction()
