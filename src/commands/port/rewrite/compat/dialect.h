// Where nvcc's C++ and clang's differ. Each function looks at one token, and mends what it finds.
#pragma once

#include <span>

#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {

// At `operator`: lets a project's own operator on float4 and its kin win over HIP's.
void prefer_own_operator(FileRewrite& file, source::Index at);

// At a vector type: `float4 v = {1}` is (1, 0, 0, 0) in CUDA, and would be four ones in HIP.
void complete_initialiser(FileRewrite& file, source::Index at);

// At `<` or `<<`: nvcc takes `k << <a, b >> > ()`, which editors make of a launch.
void join_launch_brackets(FileRewrite& file, source::Index at);

// At `<<<`: a uint3 is a launch's size in CUDA, and does not convert to HIP's dim3.
void convert_launch_sizes(FileRewrite& file, source::Index at);

// At `=`: nvcc takes `class T = class A::b` for an alias, and `size_t n = n` for the member n.
void mend_default_argument(FileRewrite& file, source::Index at);

// At `=`: `pair = {}` is ambiguous for HIP's half2.
void name_cleared_type(FileRewrite& file, source::Index at);

// At `=`: HIP's threadIdx and its kin do not convert to a uint3.
void convert_index(FileRewrite& file, source::Index at);

// At `{`: whether this is a list of initialisers that are not all plain numbers.
bool may_narrow(const source::Tokens& tokens, source::Index at);

// A project's own atomicMax(float*, float) and its kin, which CUDA lacks, win over HIP's.
void prefer_own_atomics(FileRewrite& file, std::span<const FunctionOutline> functions);

// nvcc takes `Cast<T>::apply<4>(x)` without the keyword `template`.
void name_dependent_templates(FileRewrite& file, std::span<const FunctionOutline> functions);

// nvcc takes `#define UNROLL #pragma unroll`.
void quote_pragmas(FileRewrite& file);

// To clang, the macro in `extern "C"__global__` or `"%"PRIu64` is the string's suffix.
void part_macros_from_strings(FileRewrite& file);

// CUresult and cudaError_t both become hipError_t. Of two overloads on them, the driver's gives way.
void keep_overloads_apart(FileRewrite& file);

// At `cub`, `cuda`, `thrust`, `nvcuda` or `cooperative_groups`.
void rewrite_namespace(FileRewrite& file, source::Index at);

// A header's `using namespace cub` or `namespace alias = cub` reaches the files that include it.
void follow_cub_aliases_of_headers(FileRewrite& file);

}  // namespace kw::port
