# A toolchain file. It builds with the compiler and the libraries of the conda-forge environment that holds the running
# cmake, and with nothing of the host's. The environment's C library is the oldest that the programs will run on.
cmake_path(GET CMAKE_COMMAND PARENT_PATH conda_bin)
cmake_path(GET conda_bin PARENT_PATH TUTTI_CONDA)

# With Clang, the environment has GCC too, for its C++ library.
find_program(CMAKE_CXX_COMPILER NAMES clang++ ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++
  PATHS ${conda_bin} NO_DEFAULT_PATH REQUIRED)
set(CMAKE_MAKE_PROGRAM ${conda_bin}/ninja CACHE FILEPATH "")
set(PKG_CONFIG_EXECUTABLE ${conda_bin}/pkg-config CACHE FILEPATH "")
set(CMAKE_PREFIX_PATH ${TUTTI_CONDA})

# LD_LIBRARY_PATH, which environment modules set, comes before a RUNPATH but after an RPATH.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${TUTTI_CONDA}/lib -Wl,--disable-new-dtags,-rpath-link,${TUTTI_CONDA}/lib")
set(CMAKE_BUILD_RPATH ${TUTTI_CONDA}/lib)
