sources = files(
  'direct_convolution_test.cpp',
  'fusion_test.cpp',
  'kernels_test.cpp',
  'layers_test.cpp',
  'random_programs_test.cpp',
  'wide_convolution_test.cpp',
)
up_to = 'executor'
