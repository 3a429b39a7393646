edgejobs_test(diagnosis_test LABEL stack COST 55
  LIBRARIES edgejobs_agent edgejobs_pki edgejobs_test_support edgejobs_test_schemas NEEDS programs)
edgejobs_test_versions(diagnosis_test containerd Doctor.*Containerd*:Doctor.*Disks*:Diagnose.TwoOperators*)
edgejobs_test_threads(diagnosis_test Diagnose.TwoOperators*:Doctor.ARunningAgent*)
