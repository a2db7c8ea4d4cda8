kw_library(binary kw_model)
