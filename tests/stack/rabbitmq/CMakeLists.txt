edgejobs_test(rabbitmq_test LABEL full LIBRARIES edgejobs_test_support NEEDS programs)
