edgejobs_library(edgejobs_simulation FOLDERS world parts checks PUBLIC edgejobs_core edgejobs_runner
  PRIVATE ZLIB::ZLIB)
# Unlike other test code, this runs for longer than it compiles. Its users need the option too, since the linker
# takes their copies of inline functions.
target_compile_options(edgejobs_simulation PUBLIC -O2)

add_executable(edgejobs-simulate world/main.cc)
target_link_libraries(edgejobs-simulate PRIVATE edgejobs_simulation edgejobs_flags)

edgejobs_test(simulation_test COST 150 LIBRARIES edgejobs_simulation)

if(EDGEJOBS_SANITIZE)
  foreach(seeds 1..50 51..100)
    edgejobs_add_suite(simulate_${seeds} TARGET edgejobs-simulate LABEL sanitized
      COMMAND edgejobs-simulate --seeds ${seeds})
  endforeach()
endif()
