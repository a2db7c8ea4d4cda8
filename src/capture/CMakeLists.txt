kw_library(capture kw_model dep::protozero dep::rapidjson dep::sqlite)
