# Tests of the real plug-in's insides, in its build folder. They find NVIDIA's libraries under $CUDA_PATH.
sources = files()

if sources.length() > 0
  executable(
    'test_cuda',
    sources,
    override_options: ['optimization=0'],
    implicit_include_directories: false,
    dependencies: [
      cuda_plugin_parts_dep,
      dependency('gtest_main', include_type: 'system'),
      dependency('gmock', include_type: 'system'),
    ],
  )
endif
