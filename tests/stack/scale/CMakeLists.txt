edgejobs_test(scale_test LABEL stack COST 115 LIBRARIES edgejobs_bench edgejobs_core NEEDS edgejobs-bench)
