# A build with sanitizers, which needs clang. EDGEJOBS_SANITIZE is `thread`, `address` for AddressSanitizer and
# UndefinedBehaviorSanitizer, or `fuzz` for those two and libFuzzer's coverage, which doubles the time to compile.

if(EDGEJOBS_SANITIZE STREQUAL thread)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
else()
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(EDGEJOBS_SANITIZE STREQUAL fuzz)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
add_compile_options(-gline-tables-only)
add_compile_definitions(EDGEJOBS_SANITIZED _GLIBCXX_ASSERTIONS)

# This overrides what a target asks for, since optimising would take longer than the tests run.
string(APPEND CMAKE_CXX_COMPILE_OBJECT " -O0")
if(CCACHE)
  # Line tables name the checkout, which would keep checkouts from sharing the cache.
  list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 1 CCACHE_NOHASHDIR=1)
endif()
