tutti_test(model_test tutti_model)
