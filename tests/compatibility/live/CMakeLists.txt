edgejobs_test(old_release_test LABEL full LIBRARIES edgejobs_test_support)
add_dependencies(old_release_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
# The first run builds release 0.1.0.
set_tests_properties(old_release_test PROPERTIES TIMEOUT 5400)
