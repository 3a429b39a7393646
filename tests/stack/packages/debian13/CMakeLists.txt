edgejobs_test(debian13_test LABEL full LIBRARIES edgejobs_debian_root NEEDS programs)
# It builds and runs all the other suites.
set_tests_properties(debian13_test PROPERTIES TIMEOUT 10800)
