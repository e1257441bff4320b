sources = files('sparse_test.cpp', 'tensor_test.cpp')
up_to = 'backends'
