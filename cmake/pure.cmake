# Fails the build if a pure core includes or links a clock, a socket, a thread or a file.

# edgejobs_check_pure(LIBRARY NAME), for the library whose directory and namespace are both NAME.
#
# It links a program that holds the whole core, and of other libraries only what the core can reach. The symbols that
# this program needs from the system are then all that the core can do.
function(edgejobs_check_pure library name)
  # Sanitizers read clocks and files from every function.
  if(EDGEJOBS_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(program ${library}_alone)
  add_executable(${program} ${PROJECT_SOURCE_DIR}/cmake/pure_main.cc)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  string(LENGTH ${name} length)
  target_link_libraries(${program} PRIVATE -Wl,--whole-archive ${library} -Wl,--no-whole-archive)
  target_link_options(${program} PRIVATE "LINKER:--export-dynamic-symbol=_ZN*8edgejobs${length}${name}*")
  add_custom_command(TARGET ${program} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name}
      -DPROGRAM=$<TARGET_FILE:${program}> -P ${PROJECT_SOURCE_DIR}/cmake/pure_check.cmake)
endfunction()
