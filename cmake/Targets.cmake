# kw_precompile(name header...) makes a target whose precompiled header others share.
function(kw_precompile name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE dep::fmt)
  if(KERNWRIGHT_PCH)
    list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${name} PRIVATE ${ARGN})
  endif()
endfunction()

function(kw_reuse_precompiled target headers)
  if(KERNWRIGHT_PCH)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

set(standard_headers algorithm array charconv chrono cmath filesystem functional map memory mutex numeric optional
                     ranges set span string unordered_map unordered_set variant vector fmt/format.h)
kw_precompile(kw_standard_headers ${standard_headers})

# kw_library(name dependency...) makes the static library kw_<name> from every .cc under the current folder.
function(kw_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.cc$")
  add_library(kw_${name} STATIC ${sources})
  target_include_directories(kw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(kw_${name} PUBLIC ${ARGN})
  kw_reuse_precompiled(kw_${name} kw_standard_headers)
endfunction()
