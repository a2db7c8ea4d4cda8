kw_library(profile kw_analysis kw_binary kw_capture kw_runtime)
