edgejobs_test(rabbitmq_test LABEL full LIBRARIES edgejobs_test_support)
add_dependencies(rabbitmq_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
