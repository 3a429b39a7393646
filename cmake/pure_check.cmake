# cmake -DFOLDER=A_CORE -DPROGRAM=ITS_PROGRAM -P pure_check.cmake: see pure.cmake.
cmake_minimum_required(VERSION 3.22)

# Both lists name what is allowed, so that a way to the system which nobody thought of is refused too.
set(pure_headers
  algorithm array bitset chrono compare concepts cstddef cstdint deque fmt/core.h fmt/format.h functional
  initializer_list iterator limits list map memory nlohmann/json_fwd.hpp numeric optional ranges set span string
  string_view tl/expected.hpp tuple type_traits unordered_map unordered_set utility variant vector
  "common/base/(enum_names|invariant|json|log_line|overloaded|random|result|shared|table|text|time).h"
  "common/(crypto|protocol)/.*" "broker-bridge/api/.*")
set(pure_symbols
  "__(cxa|gxx|libc|gmon|stack_chk|ctype|errno|assert|aeabi|aarch64|mem|str|isoc23_str|snprintf|dynamic_cast|u?div|u?mod).*"
  "_ITM_.*" "_Unwind_.*" "operator .*" "(typeinfo|vtable|VTT) for .*" "([a-z ]+ )?(std|fmt)::.*"
  "(mem|str|is|to)[a-z]+" bcmp abort localeconv snprintf ceil floor round fnmatch "crypto_.*" "sodium_.*"
  compress2 compressBound uncompress
  "ASN1_(TIME|STRING)_.*" BIO_free BIO_new_mem_buf ERR_clear_error PEM_read_bio_X509 X509_free "X509_get0_.*")
# Of those, the ways to the system.
set(impure_symbols
  ".*(clock::now|std::thread|filesystem|file(buf|name)|fstream|random_device|std::c(in|out|err|log)$|v?print\\().*")

foreach(list pure_headers pure_symbols impure_symbols)
  list(JOIN ${list} "|" ${list})
endforeach()
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(RELATIVE_PATH core ${root} ${FOLDER})

file(GLOB_RECURSE unread RELATIVE ${root} ${FOLDER}/*.h ${FOLDER}/*.cc)
set(seen ${unread})
while(unread)
  list(POP_FRONT unread file)
  file(STRINGS ${root}/${file} includes REGEX "^#include ")
  list(TRANSFORM includes REPLACE "^#include [\"<]([^\">]+).*" "\\1")
  foreach(header ${includes})
    if(header IN_LIST seen)
      continue()
    elseif(NOT header MATCHES "^(${pure_headers})$")
      list(APPEND faults "${file} includes ${header}")
    elseif(EXISTS ${root}/${header})
      list(APPEND seen ${header})
      list(APPEND unread ${header})
    endif()
  endforeach()
endwhile()

# GNU's, since LLVM's does not demangle a name that has a version.
execute_process(COMMAND nm --dynamic --undefined-only --demangle --format=just-symbols ${PROGRAM}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "@[^\n]*|[][]" "" symbols "${symbols}")
string(REPLACE "\n" ";" symbols "${symbols}")
foreach(symbol ${symbols})
  if(NOT symbol MATCHES "^(${pure_symbols})$" OR symbol MATCHES "^(${impure_symbols})$")
    list(APPEND faults "it reaches ${symbol}")
  endif()
endforeach()

if(faults)
  # Or the next build would take it for checked.
  file(REMOVE ${PROGRAM})
  list(JOIN faults "\n  " faults)
  message(FATAL_ERROR "${core} must use no clock, socket, thread or file, but:\n  ${faults}\n"
    "Have the host do it, through an effect. If it is harmless, list it in cmake/pure_check.cmake.")
endif()
