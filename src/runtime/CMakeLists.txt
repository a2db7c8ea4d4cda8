kw_library(runtime kw_model ${CMAKE_DL_LIBS})
