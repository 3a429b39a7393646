edgejobs_test(common_test FOLDERS async base crypto flags mqtt LIBRARIES edgejobs_enroll edgejobs_test_support)
edgejobs_test_threads(common_test *)
