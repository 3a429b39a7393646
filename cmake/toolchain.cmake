# How everything is compiled and linked.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, every checkout on a machine shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include_directories(${PROJECT_SOURCE_DIR})
# Designated initialisers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro LINKER:-z,now)
# It works only in optimised code. Ubuntu's compilers define it by themselves.
if(CMAKE_BUILD_TYPE MATCHES "Rel" AND NOT EDGEJOBS_SANITIZE)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
# GCC takes each source file of a unit for a header, in which an anonymous type would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(EDGEJOBS_WERROR)
  add_compile_options(-Werror)
endif()

if(EDGEJOBS_SANITIZE)
  include(${CMAKE_CURRENT_LIST_DIR}/sanitizers.cmake)
endif()

# Gives a target every source file but main.cc in the given directories, which are relative to the caller's.
# Each directory is one translation unit, since most of a small file's time goes to the headers.
function(edgejobs_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${EDGEJOBS_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
    list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

# For code that mostly waits or seldom runs, whose size in the agent's memory matters more than its speed.
# The objects also carry what link-time optimisation needs. That is slow, so only the agent's link uses it.
set(EDGEJOBS_LTO $<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>)
add_link_options($<${EDGEJOBS_LTO}:-fno-lto>)
function(edgejobs_optimize_for_size)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os> "$<${EDGEJOBS_LTO}:-flto;-ffat-lto-objects>")
  endforeach()
endfunction()

# A static library of the given directories.
function(edgejobs_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC)
  edgejobs_sources(${name} ${ARG_FOLDERS})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
