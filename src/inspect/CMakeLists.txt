kw_library(inspect kw_analysis kw_binary kw_runtime)
