edgejobs_test(setup_test LABEL stack COST 40 LIBRARIES edgejobs_cli edgejobs_test_support NEEDS programs)
edgejobs_test_versions(setup_test mosquitto MosquittoTest.*)
