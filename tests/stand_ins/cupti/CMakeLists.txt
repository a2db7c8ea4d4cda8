# A pretend GPU for the agent: one library that answers both as the driver and as CUPTI.
if(NOT TARGET cuda_headers)
  return()
endif()
# Python loads it, and has no sanitizer runtime.
foreach(options COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(inherited ${options})
  list(FILTER inherited EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${options} "${inherited}")
endforeach()

add_library(cupti_stand_in SHARED counters.cc gpu.cc load.cc)
target_link_libraries(cupti_stand_in PRIVATE cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(cupti_stand_in PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME libcuda.so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cupti)

add_library(torch_stand_in SHARED torch.cc)
target_link_libraries(torch_stand_in PRIVATE cupti_stand_in pthread)
target_compile_options(torch_stand_in PRIVATE -O0)  # each function keeps its frame
set_target_properties(torch_stand_in PROPERTIES OUTPUT_NAME torch_cpu LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cupti)
