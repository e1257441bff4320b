sources = files('background_test.cpp', 'dtype_test.cpp', 'file_test.cpp', 'memory_test.cpp', 'options_test.cpp', 'random_test.cpp', 'shape_test.cpp', 'threads_test.cpp')
up_to = 'tensor'
