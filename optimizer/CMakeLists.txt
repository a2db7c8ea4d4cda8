# The pass that clang loads with -fpass-plugin. It takes LLVM's symbols from that clang, so it links nothing.

find_path(llvm_plugin_INCLUDE llvm/Plugins/PassPlugin.h HINTS ${llvm_prefix} PATH_SUFFIXES include)
if(NOT llvm_plugin_INCLUDE)
  message(WARNING "The headers of LLVM 22 were not found, so this build will lack the pass that makes ported "
                  "matrix code fast. Run ./dev setup.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(kernwright-optimizer MODULE ${sources})
target_include_directories(kernwright-optimizer SYSTEM PRIVATE ${llvm_plugin_INCLUDE})
# Its time is spent inside LLVM, whose headers take most of the time to compile: read them once, and do not optimise
# them. No sanitizer's runtime is in the clang that loads it.
target_compile_options(kernwright-optimizer PRIVATE -O0 -fno-sanitize=all)
target_link_options(kernwright-optimizer PRIVATE -fno-sanitize=all)
set_target_properties(kernwright-optimizer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kernwright)
# clang-tidy reads the sanitized build, and needs a command for each file.
if(KERNWRIGHT_SANITIZE)
  kw_precompile(kernwright-optimizer ${llvm_headers})
else()
  set_target_properties(kernwright-optimizer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
add_dependencies(kernwright kernwright-optimizer)
install(TARGETS kernwright-optimizer LIBRARY DESTINATION lib/kernwright)
