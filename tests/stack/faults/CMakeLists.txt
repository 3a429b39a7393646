edgejobs_test(faults_test LABEL stack COST 80 LIBRARIES edgejobs_fault_rig NEEDS programs)
