kw_library(ascend kw_source kw_tir)
# For kernwright/primitives.h, which the stand-in headers and their interpreter share.
target_include_directories(kw_ascend PUBLIC ${PROJECT_SOURCE_DIR}/semantic/ascend/include)
