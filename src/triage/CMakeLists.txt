kw_library(triage kw_analysis)
