# kw_precompile(target header...) gives a target a precompiled header of its own.
function(kw_precompile target)
  if(KERNWRIGHT_PCH)
    list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# kw_shared_headers(name header...) makes a target whose precompiled header others share.
function(kw_shared_headers name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE dep::fmt)
  kw_precompile(${name} ${ARGN})
endfunction()

function(kw_reuse_precompiled target headers)
  if(KERNWRIGHT_PCH)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

set(standard_headers algorithm array charconv chrono cmath filesystem functional map memory mutex numeric optional
                     ranges set span string unordered_map unordered_set variant vector fmt/format.h)
set(llvm_headers llvm/Analysis/LoopInfo.h llvm/Analysis/ScalarEvolution.h llvm/Analysis/ValueTracking.h
                 llvm/IR/DebugInfoMetadata.h llvm/IR/Dominators.h llvm/IR/IRBuilder.h llvm/IR/InstIterator.h
                 llvm/IR/IntrinsicInst.h llvm/IR/Module.h llvm/IR/PatternMatch.h)
kw_shared_headers(kw_standard_headers ${standard_headers})

# kw_library(name dependency...) makes the static library kw_<name> from every .cc under the current folder.
function(kw_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.cc$")
  add_library(kw_${name} STATIC ${sources})
  target_include_directories(kw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(kw_${name} PUBLIC ${ARGN})
  kw_reuse_precompiled(kw_${name} kw_standard_headers)
endfunction()
