tutti_test(files_test tutti_files)
