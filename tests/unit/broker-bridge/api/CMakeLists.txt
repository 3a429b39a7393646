edgejobs_test(api_test LIBRARIES edgejobs_core)
