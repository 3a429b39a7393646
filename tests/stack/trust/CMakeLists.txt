edgejobs_test(trust_test LABEL stack COST 60 LIBRARIES edgejobs_pki edgejobs_test_support edgejobs_test_schemas
  NEEDS programs)
