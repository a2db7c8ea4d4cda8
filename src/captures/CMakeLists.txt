kw_library(captures kw_binary kw_runtime kw_source dep::zlib dep::zstd)
