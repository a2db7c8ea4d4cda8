# Third-party code is linked statically where an archive exists, so that the program can be copied to a GPU host.

find_package(Threads REQUIRED)

set(KERNWRIGHT_LIBRARIES /usr CACHE PATH "The prefix of the libraries: the system's, or what scripts/setup/libraries.sh prints")

# pip has no root with which to install what is missing, so Debian's packages are unpacked for it.
if(SKBUILD AND KERNWRIGHT_LIBRARIES STREQUAL /usr)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/setup/libraries.sh OUTPUT_VARIABLE KERNWRIGHT_LIBRARIES
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND env -u PYTHONPATH bash ${PROJECT_SOURCE_DIR}/scripts/setup/cuda-headers.sh)
endif()
set(llvm_prefix ${KERNWRIGHT_LIBRARIES}/lib/llvm-22)

# kw_import(name HEADER h [LIBRARY l] PACKAGE debian-name [HINTS prefix...]) defines the target dep::name.
function(kw_import name)
  cmake_parse_arguments(arg "" "HEADER;LIBRARY;PACKAGE" "HINTS" ${ARGN})
  find_path(${name}_INCLUDE ${arg_HEADER} HINTS ${arg_HINTS} ${KERNWRIGHT_LIBRARIES} PATH_SUFFIXES include)
  if(arg_LIBRARY)
    find_library(${name}_LIBRARY NAMES lib${arg_LIBRARY}.a ${arg_LIBRARY} HINTS ${arg_HINTS} ${KERNWRIGHT_LIBRARIES}
                 PATH_SUFFIXES lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu lib)
  endif()
  if(NOT ${name}_INCLUDE OR (arg_LIBRARY AND NOT ${name}_LIBRARY))
    message(FATAL_ERROR "${name} is missing. Run ./dev setup, or install your system's ${arg_PACKAGE}.")
  endif()
  if(arg_LIBRARY)
    # Only so does CMake put an archive before those that it needs, which GNU ld insists on and lld does not.
    add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(dep::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
  else()
    add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  endif()
  target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE})
endfunction()

file(GLOB llvm_prefixes ${KERNWRIGHT_LIBRARIES}/lib/llvm-*)
list(SORT llvm_prefixes COMPARE NATURAL ORDER DESCENDING)

kw_import(archive HEADER archive.h LIBRARY archive PACKAGE libarchive-dev)
kw_import(bzip2 HEADER bzlib.h LIBRARY bz2 PACKAGE libbz2-dev)
kw_import(demangle HEADER llvm/Demangle/Demangle.h LIBRARY LLVMDemangle PACKAGE llvm-dev HINTS ${llvm_prefixes})
kw_import(dtl HEADER dtl/dtl.hpp PACKAGE libdtl-dev)
kw_import(fmt HEADER fmt/format-inl.h PACKAGE libfmt-dev)
kw_import(json HEADER nlohmann/json.hpp PACKAGE nlohmann-json3-dev)
kw_import(lz4 HEADER lz4.h LIBRARY lz4 PACKAGE liblz4-dev)
kw_import(lzma HEADER lzma.h LIBRARY lzma PACKAGE liblzma-dev)
kw_import(msgpack HEADER msgpack.hpp PACKAGE libmsgpack-cxx-dev)
kw_import(nettle HEADER nettle/aes.h LIBRARY nettle PACKAGE nettle-dev)
kw_import(pcre2 HEADER pcre2.h LIBRARY pcre2-8 PACKAGE libpcre2-dev)
kw_import(protozero HEADER protozero/pbf_reader.hpp PACKAGE libprotozero-dev)
kw_import(rapidjson HEADER rapidjson/writer.h PACKAGE rapidjson-dev)
kw_import(robin_map HEADER tsl/robin_map.h PACKAGE robin-map-dev)
kw_import(sqlite HEADER sqlite3.h LIBRARY sqlite3 PACKAGE libsqlite3-dev)
kw_import(toml HEADER toml++/toml.h PACKAGE libtomlplusplus-dev)
kw_import(utf8proc HEADER utf8proc.h LIBRARY utf8proc PACKAGE libutf8proc-dev)
kw_import(zlib HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev)
kw_import(zstd HEADER zstd.h LIBRARY zstd PACKAGE libzstd-dev)

target_link_libraries(dep::archive INTERFACE dep::bzip2 dep::lzma dep::nettle dep::zlib dep::zstd)
target_link_libraries(dep::sqlite INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
