if(EDGEJOBS_SANITIZE)
  return()
endif()
edgejobs_test(packages_test LABEL stack COST 50 LIBRARIES edgejobs_debian_root
  NEEDS programs edgejobs-starter edgejobs-plugin-starter edgejobs-static-launcher)

# Too slow for every change, so only `scripts/package --check` runs it.
add_executable(release_test EXCLUDE_FROM_ALL release/release_test.cc)
target_link_libraries(release_test PRIVATE edgejobs_debian_root GTest::gmock GTest::gtest_main)
add_dependencies(release_test programs edgejobs-test-agent)
