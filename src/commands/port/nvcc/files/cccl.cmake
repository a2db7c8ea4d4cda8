# Answers find_package for CCCL, CUB, Thrust and libcudacxx. nvcc finds their headers unasked.
foreach(target CCCL::CCCL CCCL::CUB CCCL::Thrust CCCL::libcudacxx CUB::CUB Thrust::Thrust libcudacxx::libcudacxx)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED GLOBAL)
  endif()
endforeach()

function(thrust_create_target name)
  if(ARGN MATCHES "OMP|TBB|DEVICE;CPP")
    message(FATAL_ERROR "thrust_create_target(${name}): a build for AMD has only Thrust's system for the GPU")
  endif()
  add_library(${name} INTERFACE IMPORTED GLOBAL)
endfunction()
