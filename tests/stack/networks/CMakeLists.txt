edgejobs_test(networks_test LABEL stack COST 110 LIBRARIES edgejobs_fault_rig NEEDS programs)
