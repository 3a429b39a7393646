edgejobs_test(registry_test LABEL stack COST 5 LIBRARIES edgejobs_resolver edgejobs_test_support)
edgejobs_test_threads(registry_test *)
