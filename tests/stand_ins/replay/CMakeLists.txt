# A pretend NVIDIA GPU for capture and replay, whose memory is the host's and whose kernels are C++.
if(NOT TARGET cuda_headers)
  return()
endif()
# Python loads it, and has no sanitizer runtime.
foreach(options COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(inherited ${options})
  list(FILTER inherited EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${options} "${inherited}")
endforeach()

add_library(replay_stand_in SHARED driver.cc kernels.cc)
target_link_libraries(replay_stand_in PRIVATE cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(replay_stand_in PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME libcuda.so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/replay)
