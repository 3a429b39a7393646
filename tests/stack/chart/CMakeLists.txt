edgejobs_test(chart_test LABEL stack LIBRARIES edgejobs_pki edgejobs_test_support)
add_dependencies(chart_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
edgejobs_test_versions(chart_test mosquitto FILTER Release.TheBroker*)
