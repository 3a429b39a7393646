edgejobs_test(edgecore_test
  FOLDERS containerd executors/pull executors/update journal runner targets
  LIBRARIES edgejobs_agent edgejobs_test_support)
edgejobs_test_threads(edgecore_test *)
