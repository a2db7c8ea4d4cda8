kw_library(capture kw_captures kw_profiles)
