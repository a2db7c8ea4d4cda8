kw_library(port kw_analysis kw_binary kw_runtime)
kw_embed(kw_port support_files ${PROJECT_SOURCE_DIR}/support *.h)
