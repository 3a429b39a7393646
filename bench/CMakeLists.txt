edgejobs_library(edgejobs_fleet_sim FOLDERS fleet PUBLIC edgejobs_pki edgejobs_kube edgejobs_runner)
add_executable(edgejobs-fleet-sim fleet/main.cc)
target_link_libraries(edgejobs-fleet-sim PRIVATE edgejobs_fleet_sim)

# The driver runs the stack as the tests do.
if(EDGEJOBS_TESTS)
  edgejobs_library(edgejobs_bench FOLDERS driver PUBLIC edgejobs_fleet_sim edgejobs_test_support
    PRIVATE edgejobs_agent edgejobs_browser edgejobs_core edgejobs_views_rig)
  add_executable(edgejobs-bench driver/main.cc)
  target_link_libraries(edgejobs-bench PRIVATE edgejobs_bench)
  add_dependencies(edgejobs-bench edgejobs-bridge edgejobs-edgecore edgejobs-fleet-sim kubectl-edgejobs)
endif()
