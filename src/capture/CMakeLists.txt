kw_library(capture kw_model dep::protozero dep::sqlite)
