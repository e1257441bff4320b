# A program of its own, since it replaces the allocator. It sees only the public headers and the shared library.
program = executable(
  'test_exhaustion',
  files('allocator.cpp', 'exhaustion_test.cpp'),
  override_options: unoptimised,
  include_directories: root_include,
  implicit_include_directories: false,
  dependencies: [libcore_dep, gtest_dep, threads_dep],
)
test('exhaustion', program, kwargs: test_options)
