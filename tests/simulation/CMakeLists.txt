edgejobs_library(edgejobs_simulation FOLDERS world parts checks PUBLIC edgejobs_core edgejobs_runner)
# Unlike other test code, this runs for longer than it compiles.
target_compile_options(edgejobs_simulation PRIVATE -O2)

add_executable(edgejobs-simulate world/main.cc)
target_link_libraries(edgejobs-simulate PRIVATE edgejobs_simulation edgejobs_flags)

edgejobs_test(simulation_test LIBRARIES edgejobs_simulation)

if(EDGEJOBS_SANITIZE)
  foreach(seeds 1..100 101..200)
    add_test(NAME simulate_${seeds} COMMAND edgejobs-simulate --seeds ${seeds})
    set_tests_properties(simulate_${seeds} PROPERTIES LABELS sanitized)
  endforeach()
endif()
