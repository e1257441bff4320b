# Our own kernels. nvcc compiles them for the plug-in, and the host's compiler for the test plug-in.
cuda_kernel_sources = files(
  'batch_norm.cpp',
  'chain.cpp',
  'convolution_columns.cpp',
  'convolution_direct.cpp',
  'copy.cpp',
  'ctc.cpp',
  'cumulative_sum.cpp',
  'indexing.cpp',
  'ordering.cpp',
  'pooling.cpp',
  'products.cpp',
  'recurrence.cpp',
  'recurrence_gradient.cpp',
  'reduction.cpp',
  'softmax.cpp',
  'sources.cpp',
)
# These launch nothing, so the host's compiler does for both.
cuda_kernel_host_sources = files('makers.cpp', 'recipe.cpp')
