edgejobs_test(scripts_test LABEL stack LIBRARIES edgejobs_test_support)
add_dependencies(scripts_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
edgejobs_test_versions(scripts_test containerd FILTER DemoTest.Completes*)
edgejobs_test_versions(scripts_test mosquitto FILTER FullStack.*)
