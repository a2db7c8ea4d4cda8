kw_library(captures kw_binary kw_runtime dep::zlib dep::zstd)
