edgejobs_test(access_test LABEL stack COST 20 LIBRARIES edgejobs_test_support NEEDS programs)
