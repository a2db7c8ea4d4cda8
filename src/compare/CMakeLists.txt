kw_library(compare kw_analysis kw_binary kw_capture)
