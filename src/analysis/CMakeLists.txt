kw_library(analysis kw_source)
