cmake_minimum_required(VERSION 3.22)
project(EdgeJobs VERSION 0.2.0 LANGUAGES CXX)

include(cmake/options.cmake)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/pure.cmake)

# Otherwise a 32-bit program cannot stat a large file or disk.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
# Keeps the checkout's path out of the programs.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

add_subdirectory(common)
add_subdirectory(edgecore)
if(NOT EDGEJOBS_AGENT_ONLY)
  add_subdirectory(broker-bridge)
  add_subdirectory(bench)
endif()

include(cmake/install.cmake)
include(cmake/debian.cmake)

if(EDGEJOBS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
