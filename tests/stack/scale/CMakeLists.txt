edgejobs_test(scale_test LABEL stack COST 135 LIBRARIES edgejobs_bench edgejobs_core NEEDS edgejobs-bench)
