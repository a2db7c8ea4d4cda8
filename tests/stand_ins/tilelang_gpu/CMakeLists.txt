# A pretend NVIDIA GPU under TileLang's own runtime. It runs what bin/nvcc, beside this file, compiles for the CPU.
# Python loads it, and has no sanitizer runtime.
foreach(options COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(inherited ${options})
  list(FILTER inherited EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${options} "${inherited}")
endforeach()

add_library(tilelang_gpu SHARED gpu.cc)
target_link_libraries(tilelang_gpu PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(tilelang_gpu PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME libcuda.so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/tilelang_gpu)
# Each wheel asks for the runtime that it was built with, and must not find the machine's own.
foreach(runtime libcudart.so libcudart.so.12 libcudart.so.13)
  add_custom_command(TARGET tilelang_gpu POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1
                     ${PROJECT_BINARY_DIR}/tests/tilelang_gpu/${runtime})
endforeach()
