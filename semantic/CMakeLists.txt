# The one executable that links clang and LLVM. The program runs it as a child, and so starts without them.

find_path(clang_INCLUDE clang/Frontend/CompilerInstance.h HINTS ${llvm_prefix} PATH_SUFFIXES include)
find_library(clang_LIBRARY NAMES libclang-cpp.so.22.1 HINTS ${llvm_prefix} PATH_SUFFIXES lib)
find_library(llvm_LIBRARY NAMES LLVM-22 HINTS ${llvm_prefix} PATH_SUFFIXES lib)
if(NOT clang_INCLUDE OR NOT clang_LIBRARY OR NOT llvm_LIBRARY)
  message(WARNING "The development files of clang 22 were not found, so this build will lack what needs a compiler's "
                  "view of the code, such as `check` of C++. Run ./dev setup.")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(kernwright-semantic ${sources})
kw_embed(kernwright-semantic ascend_stand_ins ascend/include *.h)
target_include_directories(kernwright-semantic PRIVATE . ascend/include)
target_include_directories(kernwright-semantic SYSTEM PRIVATE ${clang_INCLUDE})
# Its time is spent inside the libraries, and optimising their headers doubles the time to compile.
target_compile_options(kernwright-semantic PRIVATE -O0)
kw_precompile(kernwright-semantic ${standard_headers} ${llvm_headers} clang/AST/ASTContext.h clang/AST/Attr.h clang/AST/ExprCXX.h)
# These run for each thread, or for each guess of a shape.
set_source_files_properties(hip/terms.cc hip/threads.cc ascend/probes.cc ascend/search.cc ascend/trial.cc
                            PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(kernwright-semantic PRIVATE kw_base ${clang_LIBRARY} ${llvm_LIBRARY})
set_target_properties(kernwright-semantic PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kernwright)
if(KERNWRIGHT_LIBRARIES STREQUAL /usr)
  get_filename_component(installed_llvm ${clang_INCLUDE} DIRECTORY)
  set_target_properties(kernwright-semantic PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
else()
  # Unpacked libraries only serve the link. It runs with the user's, or with those of `setup`, which bring their own glibc.
  set(installed_llvm /usr/lib/llvm-22)
  set_target_properties(kernwright-semantic PROPERTIES SKIP_BUILD_RPATH ON)
  target_link_options(kernwright-semantic PRIVATE LINKER:--allow-shlib-undefined)
endif()
set_source_files_properties(ascend/compile.cc PROPERTIES COMPILE_DEFINITIONS KERNWRIGHT_LLVM="${installed_llvm}")
add_dependencies(kernwright kernwright-semantic)
install(TARGETS kernwright-semantic RUNTIME DESTINATION lib/kernwright)
