edgejobs_test(edgecore_test FOLDERS containerd control doctor host journal runner
  LIBRARIES edgejobs_agent edgejobs_pki edgejobs_test_support)
edgejobs_test_threads(edgecore_test *)
