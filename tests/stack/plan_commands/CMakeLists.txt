edgejobs_test(plan_commands_test LABEL stack COST 50 LIBRARIES edgejobs_test_support NEEDS programs)
