kw_library(doctor kw_runtime)
