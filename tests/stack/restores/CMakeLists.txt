edgejobs_test(restores_test LABEL stack LIBRARIES edgejobs_test_support)
add_dependencies(restores_test edgejobs-bridge edgejobs-edgecore edgejobs-launcher kubectl-edgejobs)
