kw_library(check kw_analysis)
