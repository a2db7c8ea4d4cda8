# <library>_<parser>.cc is a libFuzzer target for a parser of that library. `./dev fuzz NAME` runs one.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "^[a-z]+" library ${name})
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE kw_${library})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
