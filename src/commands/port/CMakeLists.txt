kw_library(port kw_binary kw_captures kw_source kw_runtime dep::robin_map)
kw_embed(kw_port support_files ${PROJECT_SOURCE_DIR}/support *.h)
kw_embed(kw_port patch_files patch/files amd.*)
kw_embed(kw_port toolkit_files nvcc/files *.py *.cmake nvidia-smi)
