edgejobs_test(transfer_test LABEL stack COST 170 LIBRARIES edgejobs_fault_rig edgejobs_transfer NEEDS programs)
edgejobs_test_versions(transfer_test containerd Deltas.Rebuild*:Sites.Share*:Sources.*:Pruning.*)
