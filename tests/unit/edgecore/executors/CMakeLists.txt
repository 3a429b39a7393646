# Apart from edgecore_test, since these run commands and take seconds.
edgejobs_test(executors_test FOLDERS pull update ../targets LIBRARIES edgejobs_agent edgejobs_test_support)
edgejobs_test_threads(executors_test *)
