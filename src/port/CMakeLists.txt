kw_library(port kw_analysis kw_binary kw_runtime)
