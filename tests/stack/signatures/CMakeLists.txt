edgejobs_test(signatures_test LABEL stack COST 50 LIBRARIES edgejobs_test_schemas edgejobs_test_support NEEDS programs)
edgejobs_test_versions(signatures_test containerd Signatures.AnIndex*:Signatures.AnImageThat*)
