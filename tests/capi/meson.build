sources = files('catalog_test.cpp', 'exit_test.cpp', 'image_test.cpp', 'model_test.cpp', 'profiler_test.cpp', 'records_test.cpp', 'symbol_test.cpp', 'tensor_test.cpp', 'train_test.cpp')
