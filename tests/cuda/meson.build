# Tests of the real plug-in's insides, in its build folder. They find NVIDIA's libraries under $CUDA_PATH.
if 'cudnn' not in cuda_parts or 'nccl' not in cuda_parts
  subdir_done()
endif

executable(
  'test_cuda',
  files('libraries_test.cpp'),
  override_options: ['optimization=0'],
  implicit_include_directories: false,
  dependencies: [cuda_plugin_parts_dep, dependency('gtest_main', include_type: 'system')],
  link_args: ['-Wl,--wrap=cudaMemcpyAsync'],
)

shared_module(
  'mxcore_cuda_planner',
  files('planner.cpp'),
  override_options: ['optimization=0'],
  implicit_include_directories: false,
  link_with: [cuda_parts['cudnn'], cuda_parts['common']],
  dependencies: [cuda_plugin_parts_dep.partial_dependency(compile_args: true, includes: true), cuda_runtime_dep],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: ['-Wl,-z,defs'],
)
