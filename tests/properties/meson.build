# What must hold for any graph or contents, across the folders of core/.
program = executable(
  'test_properties',
  files('fusion_test.cpp', 'growth_test.cpp', 'networks.cpp', 'round_trip_test.cpp'),
  override_options: unoptimised,
  implicit_include_directories: false,
  link_with: test_support,
  dependencies: [core_dep, gtest_dep],
)
test('properties', program, kwargs: test_options)
