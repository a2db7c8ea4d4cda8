// Stands for cuda_gl_interop.h, which includes the runtime and OpenGL. HIP's includes neither.
#pragma once

#include <GL/gl.h>
#include <hip/hip_runtime.h>
// Only after the types that it uses.
#include <hip/hip_gl_interop.h>
