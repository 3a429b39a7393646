edgejobs_test(tokens_test LABEL stack COST 100 LIBRARIES edgejobs_pki edgejobs_test_schemas edgejobs_test_support
  NEEDS programs)
edgejobs_test_versions(tokens_test mosquitto Revoking.*:Moving.*:Tokens.AStolenOneReads*)
