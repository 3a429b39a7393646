edgejobs_test(upgrades_test LABEL stack COST 190 LIBRARIES edgejobs_fault_rig edgejobs_test_schemas
  NEEDS programs edgejobs-test-agent)
edgejobs_test_versions(upgrades_test containerd *Containerd*:*Digest*:*PrivateImage*:*MissingVersion*)
edgejobs_test_threads(upgrades_test Changes.APinAnUpgrade*:Changes.AConfigEdit*:Changes.APrivateImage*)
