kw_library(render kw_model)
