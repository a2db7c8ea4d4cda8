kw_library(render kw_model)
kw_embed(kw_render html_assets assets *.css *.js)
