# cmake -DFILES=LIST -DOUTPUT=FILE -P assets.cmake: writes the source of FindAsset, which holds those files.
cmake_minimum_required(VERSION 3.22)

set(source "#include \"broker-bridge/cli/dashboard/assets.h\"\n")
string(APPEND source "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n")
string(APPEND source "std::string_view edgejobs::cli::dashboard::FindAsset(std::string_view name) {\n")
foreach(file ${FILES})
  cmake_path(GET file FILENAME name)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "  if (name == \"${name}\") return \"${bytes}\";\n")
endforeach()
file(WRITE ${OUTPUT} "${source}  return {};\n}\n")
