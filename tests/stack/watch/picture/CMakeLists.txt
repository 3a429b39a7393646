add_executable(edgejobs-picture EXCLUDE_FROM_ALL main.cc)
target_link_libraries(edgejobs-picture PRIVATE edgejobs_views_rig)
add_dependencies(edgejobs-picture programs)
