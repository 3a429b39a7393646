edgejobs_test(plugin_create_test LABEL stack COST 30 LIBRARIES edgejobs_test_support NEEDS programs)
