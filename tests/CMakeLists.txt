find_package(GTest REQUIRED)

# Test code gains nothing from optimisation, and compiles three times faster without it.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_custom_target(unit_tests)
add_custom_target(full_tests)

# One test program from every source file in the calling folder and in its FOLDERS, all in one translation unit.
# LABEL is `unit` (the default), `stack`, or `full` for a suite that only `scripts/test --full` builds and runs.
# WRAPPER is a command that starts the program.
function(edgejobs_test name)
  cmake_parse_arguments(ARG "" "LABEL" "FOLDERS;LIBRARIES;WRAPPER" ${ARGN})
  if(NOT ARG_LABEL)
    set(ARG_LABEL unit)
  endif()
  add_executable(${name})
  edgejobs_sources(${name} . ${ARG_FOLDERS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${ARG_WRAPPER} $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES LABELS ${ARG_LABEL} TIMEOUT 1800 SKIP_RETURN_CODE 77)
  if(ARG_LABEL STREQUAL unit)
    add_dependencies(unit_tests ${name})
  elseif(ARG_LABEL STREQUAL full)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(full_tests ${name})
  endif()
endfunction()

set(containerd_versions 1.6 1.7 2)
set(mosquitto_versions 2.0 2.1)

# Runs a suite, or the tests of it that FILTER selects, on each version of containerd or mosquitto. The machine's own
# version is left out, since the suite itself runs on that.
function(edgejobs_test_versions suite program)
  cmake_parse_arguments(ARG "" "FILTER" "" ${ARGN})
  if(NOT ARG_FILTER)
    set(ARG_FILTER "*")
  endif()
  get_test_property(${suite} LABELS label)
  set(with_version ${PROJECT_SOURCE_DIR}/scripts/with-version)
  foreach(version ${${program}_versions})
    execute_process(COMMAND ${with_version} --is-own ${program} ${version} RESULT_VARIABLE is_other)
    if(is_other)
      set(name ${suite}_${program}_${version})
      add_test(NAME ${name}
        COMMAND ${with_version} ${program} ${version} $<TARGET_FILE:${suite}> --gtest_filter=${ARG_FILTER})
      set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 1800 SKIP_RETURN_CODE 77
        FAIL_REGULAR_EXPRESSION "Running 0 tests")
    endif()
  endforeach()
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_LIST_FILE})
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
