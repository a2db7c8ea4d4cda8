# Stand-ins for the libraries that `inspect --load` opens. Each folder is one machine's LD_LIBRARY_PATH entry.
add_library(loader_ledger OBJECT ledger.cc)
set_target_properties(loader_ledger PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(loader_ledger PRIVATE -O0)

function(loader_stand_in folder source file)
  add_library(loader_${folder} SHARED ${source})
  target_link_libraries(loader_${folder} PRIVATE loader_ledger)
  target_compile_definitions(loader_${folder} PRIVATE ${ARGN})
  target_compile_options(loader_${folder} PRIVATE -O0)
  set_target_properties(loader_${folder} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/loaders/${folder})
endfunction()

loader_stand_in(acl acl.cc libacl_rt.so)
loader_stand_in(old_acl acl.cc libascendcl.so OLD_RELEASE)
loader_stand_in(cuda gpu.cc libcuda.so.1)
loader_stand_in(hip gpu.cc libamdhip64.so HIP)
loader_stand_in(old_hip gpu.cc libamdhip64.so HIP OLD_RELEASE)
