# The agent with the hooks of hooks.cc linked in. The shipped one has none.
add_executable(edgejobs-test-agent hooks.cc ${PROJECT_SOURCE_DIR}/edgecore/main.cc)
target_link_libraries(edgejobs-test-agent PRIVATE edgejobs_agent)
target_link_options(edgejobs-test-agent PRIVATE
  LINKER:--wrap=rename,--wrap=renameat2,--wrap=posix_spawnp,--wrap=_ZN8edgejobs7VersionEv)
add_dependencies(edgejobs-test-agent edgejobs-launcher)
