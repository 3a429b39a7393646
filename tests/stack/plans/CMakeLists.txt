edgejobs_test(plans_test LABEL stack COST 150 LIBRARIES edgejobs_test_support NEEDS programs)
