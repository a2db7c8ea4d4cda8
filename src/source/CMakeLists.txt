kw_library(source kw_model)
