kw_library(threads kw_analysis kw_capture kw_runtime)
