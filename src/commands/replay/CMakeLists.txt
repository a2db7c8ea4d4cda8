kw_library(replay kw_captures)
