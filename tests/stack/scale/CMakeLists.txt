edgejobs_test(scale_test LABEL stack LIBRARIES edgejobs_bench edgejobs_core)
add_dependencies(scale_test edgejobs-bench)
