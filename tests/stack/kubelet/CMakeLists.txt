# It pins images, which containerd honours from 1.7 on.
edgejobs_test(kubelet_test LABEL full LIBRARIES edgejobs_test_support
  WRAPPER ${PROJECT_SOURCE_DIR}/scripts/with-version containerd 2 ${CMAKE_CURRENT_SOURCE_DIR}/isolated
  NEEDS programs)
