kw_library(explain kw_analysis kw_capture)
