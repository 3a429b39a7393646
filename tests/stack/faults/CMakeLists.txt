edgejobs_test(faults_test LABEL stack LIBRARIES edgejobs_fault_rig)
