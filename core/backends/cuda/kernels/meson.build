cuda_kernel_sources = files(
  'convolution_columns.cpp',
  'convolution_direct.cpp',
  'products.cpp',
  'recurrence.cpp',
  'recurrence_gradient.cpp',
)
