# Gives make, and all that it starts, a toolkit that leads to ROCm. Written by kernwright: see amd.py.
amd_folder := $(dir $(lastword $(MAKEFILE_LIST)))
# The makefile that includes this one may go on to ask for its own name.
MAKEFILE_LIST := $(filter-out %/amd.mk,$(MAKEFILE_LIST))

export AMD_ROOT := $(shell $(if $(ROCM_PATH),ROCM_PATH='$(ROCM_PATH)') \
  python3 $(amd_folder)amd.py --toolkit $(amd_folder).toolkit '$(AMD_GPU)')
ifeq ($(AMD_ROOT),)
$(error cannot build for AMD_GPU=$(AMD_GPU))
endif

$(foreach name,CUDA_HOME CUDAHOME CUDA_PATH CUDA_ROOT CUDA_DIR CUDA_INSTALL_PATH,$(eval export $(name) := $(AMD_ROOT)))
export CUDACXX := $(AMD_ROOT)/bin/nvcc
export PATH := $(AMD_ROOT)/bin:$(PATH)
export COMPILER_PATH := $(AMD_ROOT)/linker$(if $(COMPILER_PATH),:$(COMPILER_PATH))
export C_INCLUDE_PATH := $(AMD_ROOT)/include$(if $(C_INCLUDE_PATH),:$(C_INCLUDE_PATH))
export CPLUS_INCLUDE_PATH := $(AMD_ROOT)/include$(if $(CPLUS_INCLUDE_PATH),:$(CPLUS_INCLUDE_PATH))
# Before make 4.4, $(shell which nvcc) does not see what is exported.
SHELL := $(AMD_ROOT)/sh
