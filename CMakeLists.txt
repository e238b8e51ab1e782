cmake_minimum_required(VERSION 3.25)
project(tutti VERSION 0.9.0 LANGUAGES CXX DESCRIPTION "Co-schedules one job across several clusters")

option(TUTTI_TESTS "Build the tests" ON)
option(TUTTI_BENCHMARKS "Build the benchmarks" OFF)
option(TUTTI_FUZZERS "Build the fuzzers (needs Clang)" OFF)
option(TUTTI_WERROR "Treat compiler warnings as errors" OFF)
set(TUTTI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

tutti_add_folders(core agent broker client config)
include(cmake/Packaging.cmake)

if(TUTTI_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
