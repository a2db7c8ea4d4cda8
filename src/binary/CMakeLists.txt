kw_library(binary kw_analysis)
