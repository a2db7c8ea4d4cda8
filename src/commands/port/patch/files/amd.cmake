# Gives CMake a toolkit that leads to ROCm. Written by kernwright: see amd.py.
if(AMD_ROOT)
  return()
endif()
set(AMD_GPU "$ENV{AMD_GPU}" CACHE STRING "The AMD GPUs to build for, such as gfx942")
set(ROCM_PATH "$ENV{ROCM_PATH}" CACHE PATH "Where ROCm is")
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env "ROCM_PATH=${ROCM_PATH}"
          python3 "${CMAKE_CURRENT_LIST_DIR}/amd.py" --toolkit "${CMAKE_BINARY_DIR}/amd-toolkit" "${AMD_GPU}"
  OUTPUT_VARIABLE AMD_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT AMD_ROOT)
  message(FATAL_ERROR "Cannot build for AMD_GPU=${AMD_GPU}")
endif()
if(CMAKE_CUDA_COMPILER AND NOT CMAKE_CUDA_COMPILER MATCHES "^nvcc$|/amd-toolkit/")
  message(FATAL_ERROR "This folder builds with ${CMAKE_CUDA_COMPILER}. Use another for AMD_GPU=${AMD_GPU}")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/amd.py")

set(CMAKE_CUDA_COMPILER "${AMD_ROOT}/bin/nvcc" CACHE FILEPATH "" FORCE)
set(CUDAToolkit_ROOT "${AMD_ROOT}")
list(INSERT CMAKE_PREFIX_PATH 0 "${AMD_ROOT}")
set(CUDA_TOOLKIT_ROOT_DIR "${AMD_ROOT}" CACHE PATH "" FORCE)
foreach(name CUDA_HOME CUDA_PATH CUDA_ROOT)
  set(ENV{${name}} "${AMD_ROOT}")
endforeach()
set(ENV{PATH} "${AMD_ROOT}/bin:$ENV{PATH}")
set(ENV{COMPILER_PATH} "${AMD_ROOT}/linker")  # For the tests of the compiler.
add_link_options("-B${AMD_ROOT}/linker/")
