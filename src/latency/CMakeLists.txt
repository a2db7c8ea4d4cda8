kw_library(latency kw_runtime)
