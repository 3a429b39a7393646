find_package(GTest REQUIRED)

# Test code gains nothing from optimisation, and compiles three times faster without it.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_custom_target(full_tests)
add_custom_target(programs)
add_dependencies(programs edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)

# Tells ctest of a suite, which COMMAND runs once TARGET is built. Its name becomes a target too, for `scripts/test -R`.
# COST is about how many seconds it takes: the longest start first, so that none is left to run alone at the end.
function(edgejobs_add_suite name)
  cmake_parse_arguments(ARG "" "TARGET;LABEL;COST" "COMMAND" ${ARGN})
  add_test(NAME ${name} COMMAND ${ARG_COMMAND})
  set_tests_properties(${name} PROPERTIES
    LABELS ${ARG_LABEL} TIMEOUT 1800 SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "Running 0 tests")
  if(ARG_COST)
    set_tests_properties(${name} PROPERTIES COST ${ARG_COST})
  endif()
  if(NOT name STREQUAL ARG_TARGET)
    add_custom_target(${name})
    add_dependencies(${name} ${ARG_TARGET})
  endif()
endfunction()

# One test program from every source file in the calling directory and in its FOLDERS, all in one translation unit.
# LABEL is `unit` (the default), `stack`, or `full` for a suite that only `scripts/test --full` builds and runs.
# NEEDS names the programs that its tests run, and WRAPPER is a command that starts it.
function(edgejobs_test name)
  cmake_parse_arguments(ARG "" "LABEL;COST" "FOLDERS;LIBRARIES;NEEDS;WRAPPER" ${ARGN})
  if(NOT ARG_LABEL)
    set(ARG_LABEL unit)
  endif()
  add_executable(${name})
  edgejobs_sources(${name} . ${ARG_FOLDERS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  get_target_property(sources ${name} SOURCES)
  foreach(source ${sources})
    cmake_path(NORMAL_PATH source)
    set_property(GLOBAL APPEND PROPERTY EDGEJOBS_TEST_SOURCES ${source})
  endforeach()
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  if(ARG_NEEDS)
    add_dependencies(${name} ${ARG_NEEDS})
  endif()
  edgejobs_add_suite(${name} TARGET ${name} LABEL ${ARG_LABEL} COST ${ARG_COST}
    COMMAND ${ARG_WRAPPER} $<TARGET_FILE:${name}>)
  if(ARG_LABEL STREQUAL full)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(full_tests ${name})
  endif()
endfunction()

# The machine's own version is left out, since each suite itself runs on that.
set(with_version ${PROJECT_SOURCE_DIR}/scripts/with-version)
set(containerd_versions 1.6 1.7 2)
set(mosquitto_versions 2.0 2.1)
foreach(program containerd mosquitto)
  foreach(version ${${program}_versions})
    execute_process(COMMAND ${with_version} --is-own ${program} ${version} RESULT_VARIABLE is_other)
    if(NOT is_other)
      list(REMOVE_ITEM ${program}_versions ${version})
    endif()
  endforeach()
endforeach()

# Runs the tests of a suite that a GoogleTest filter selects on each other version of containerd or mosquitto.
function(edgejobs_test_versions suite program filter)
  get_test_property(${suite} LABELS label)
  foreach(version ${${program}_versions})
    edgejobs_add_suite(${suite}_${program}_${version} TARGET ${suite} LABEL ${label} COST 25
      COMMAND ${with_version} ${program} ${version} $<TARGET_FILE:${suite}> --gtest_filter=${filter})
  endforeach()
endfunction()

# Runs the tests of a suite that a GoogleTest filter selects, and the programs that they start, under ThreadSanitizer.
function(edgejobs_test_threads suite filter)
  if(EDGEJOBS_SANITIZE STREQUAL thread)
    edgejobs_add_suite(${suite}_threads TARGET ${suite} LABEL threads
      COMMAND ${PROJECT_SOURCE_DIR}/scripts/lib/with-race-reports $<TARGET_FILE:${suite}> --gtest_filter=${filter})
  endif()
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_LIST_FILE})
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

file(GLOB_RECURSE strays CONFIGURE_DEPENDS unit/*_test.cc)
get_property(built GLOBAL PROPERTY EDGEJOBS_TEST_SOURCES)
list(REMOVE_ITEM strays ${built})
if(strays)
  message(FATAL_ERROR "No suite builds ${strays}. Add its folder to the FOLDERS of the nearest edgejobs_test.")
endif()
