# The CUDA plug-in's table without a GPU.
test_plugin = shared_module(
  'mxcore_cuda_test',
  files('collectives.cpp', 'host_gemm.cpp', 'memory.cpp', 'plugin.cpp', 'streams.cpp'),
  cuda_kernel_sources,
  cuda_kernel_host_sources,
  # Kernels are many templates, which take far longer to optimise fully than that saves here.
  override_options: ['optimization=1'],
  include_directories: root_include,
  implicit_include_directories: false,
  dependencies: threads_dep,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: ['-Wl,-z,defs', '-Wl,-z,nodelete'],
)
