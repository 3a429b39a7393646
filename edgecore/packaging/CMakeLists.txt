# systemd looks in lib/ on every architecture.
set(unit_folder lib/systemd/system)

# The unit names the programs' directory, which `cmake --install --prefix` may change.
install(CODE "
  set(programs [[${CMAKE_INSTALL_BINDIR}]])
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(ABSOLUTE_PATH programs BASE_DIRECTORY \"\${prefix}/\" NORMALIZE)
  configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/edgejobs-edgecore.service.in]]
    [[${CMAKE_CURRENT_BINARY_DIR}/edgejobs-edgecore.service]] @ONLY)"
  COMPONENT agent)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/edgejobs-edgecore.service edgejobs-edgecore.path
  DESTINATION ${unit_folder} COMPONENT agent)
install(FILES edgecore.yaml DESTINATION ${data_folder} COMPONENT agent)

# The rest is the tarballs, whose own programs need no library of the machine's.
add_executable(edgejobs-starter EXCLUDE_FROM_ALL starter.cc)
target_compile_definitions(edgejobs-starter PRIVATE EDGEJOBS_PROGRAM="edgejobs-edgecore" EDGEJOBS_BUNDLED_NAME="agent")
add_executable(edgejobs-plugin-starter EXCLUDE_FROM_ALL starter.cc)
target_compile_definitions(edgejobs-plugin-starter
  PRIVATE EDGEJOBS_PROGRAM="kubectl-edgejobs" EDGEJOBS_BUNDLED_NAME="plugin")
add_executable(edgejobs-static-launcher EXCLUDE_FROM_ALL ../launcher/main.cc)
foreach(program edgejobs-starter edgejobs-plugin-starter edgejobs-static-launcher)
  target_compile_options(${program} PRIVATE -fno-exceptions)
  target_link_options(${program} PRIVATE -static)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/architectures.cmake)
set(architecture ${CMAKE_SYSTEM_PROCESSOR})
foreach(known ${architectures})
  if(CMAKE_LIBRARY_ARCHITECTURE STREQUAL ${known}_triplet)
    set(architecture ${known})
  endif()
endforeach()

get_property(embedded GLOBAL PROPERTY EDGEJOBS_EMBEDDED_PACKAGES)
# A script of its own, so that a test can pack without starting a build.
file(CONFIGURE OUTPUT make-tarball.cmake @ONLY CONTENT [=[
set(VERSION @PROJECT_VERSION@)
set(ARCHITECTURE @architecture@)
set(TRIPLET @CMAKE_LIBRARY_ARCHITECTURE@)
set(EMBEDDED @embedded@)
set(SYSROOT [[@CMAKE_SYSROOT@]])
set(OBJDUMP [[@CMAKE_OBJDUMP@]])
set(STRIP [[@CMAKE_STRIP@]])
set(PROGRAMS [[@CMAKE_RUNTIME_OUTPUT_DIRECTORY@]])
set(BUILD [[@PROJECT_BINARY_DIR@]])
set(OUTPUT [[@PROJECT_BINARY_DIR@/packages]])
include([[@PROJECT_SOURCE_DIR@/cmake/tarball.cmake]])
]=])
add_custom_target(tarball COMMAND ${CMAKE_COMMAND} -DPROGRAM=edgejobs-edgecore -P make-tarball.cmake)
add_dependencies(tarball edgejobs-edgecore edgejobs-starter edgejobs-static-launcher)
if(NOT EDGEJOBS_AGENT_ONLY)
  add_custom_target(plugin-tarball COMMAND ${CMAKE_COMMAND} -DPROGRAM=kubectl-edgejobs -P make-tarball.cmake)
  add_dependencies(plugin-tarball kubectl-edgejobs edgejobs-plugin-starter)
endif()
