tutti_test(web_test tutti_web)
