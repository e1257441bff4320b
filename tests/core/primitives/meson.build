sources = files('gradient_test.cpp', 'known_test.cpp', 'reference_test.cpp')
up_to = 'executor'
