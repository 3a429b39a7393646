edgejobs_test(cli_test LABEL stack LIBRARIES edgejobs_cli edgejobs_test_support)
add_dependencies(cli_test kubectl-edgejobs edgejobs-bridge edgejobs-edgecore)
edgejobs_test_versions(cli_test mosquitto FILTER MosquittoTest.*)
