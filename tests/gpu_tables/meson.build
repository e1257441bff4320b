# One program, which runs on whichever plug-in MXCORE_CUDA_PLUGIN names, and reads no other file.
program = executable(
  'test_gpu_tables',
  files('compiler_test.cpp', 'gpu_test.cpp', 'kernel_cases.cpp', 'plugin_test.cpp', 'tables_test.cpp'),
  override_options: unoptimised,
  implicit_include_directories: false,
  link_with: test_support,
  link_depends: test_plugin,
  dependencies: [core_up_to['executor'], gtest_dep],
)
test('gpu_tables', program, kwargs: test_options)
