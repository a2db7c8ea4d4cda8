kw_library(tir kw_base)
