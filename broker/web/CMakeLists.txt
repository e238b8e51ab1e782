tutti_library(tutti_web PUBLIC tutti_engine tutti_net PRIVATE tutti_report)
tutti_embed(tutti_web page/index.html page/page.css page/page.js)
