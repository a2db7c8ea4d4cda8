# Stand-ins for the libraries that `latency` loads. Each folder is one machine's LD_LIBRARY_PATH entry.
function(launch_stand_in target source folder file)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/launch/${folder})
  if(NOT target STREQUAL launch_device)
    target_link_libraries(${target} PRIVATE launch_device)
  endif()
endfunction()

launch_stand_in(launch_device device.cc device libdevice.so)
launch_stand_in(launch_driver driver.cc driver libcuda.so.1)
launch_stand_in(launch_runtime runtime.cc runtime libcudart.so.13)
launch_stand_in(launch_hip hip.cc hip libamdhip64.so)
launch_stand_in(launch_hiprtc hip.cc hip libhiprtc.so)
launch_stand_in(launch_tracer tracer.cc tracer libtrace_symbol.so)
