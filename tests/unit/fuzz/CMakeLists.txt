edgejobs_library(edgejobs_fuzz_targets
  FOLDERS targets
  PUBLIC edgejobs_enroll
  PRIVATE edgejobs_agent edgejobs_config_edit edgejobs_core edgejobs_kube edgejobs_patch edgejobs_pki
    edgejobs_registry edgejobs_test_support)

edgejobs_test(fuzz_test LIBRARIES edgejobs_fuzz_targets)

if(EDGEJOBS_SANITIZE AND NOT EDGEJOBS_SANITIZE STREQUAL thread)
  add_executable(edgejobs-fuzz fuzzer/main.cc)
  target_link_libraries(edgejobs-fuzz PRIVATE edgejobs_fuzz_targets)
  target_link_options(edgejobs-fuzz PRIVATE -fsanitize=fuzzer)
endif()
