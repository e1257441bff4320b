sources = files('deferred_device.cpp', 'program_cases.cpp', 'programs.cpp', 'random_programs.cpp', 'tensors.cpp')
