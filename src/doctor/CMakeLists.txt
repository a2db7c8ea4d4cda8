kw_library(doctor kw_capture kw_runtime)
