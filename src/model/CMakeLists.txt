kw_library(model kw_base)
