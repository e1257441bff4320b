fuzz_targets = static_library(
  'fuzz_targets',
  'array_targets.cpp',
  'bytes.cpp',
  'graph_targets.cpp',
  'graphs/binding.cpp',
  'graphs/dice.cpp',
  'graphs/onnx_mutation.cpp',
  'graphs/seeds.cpp',
  'graphs/symbol_mutation.cpp',
  'image_targets.cpp',
  'record_targets.cpp',
  'states_target.cpp',
  'table_targets.cpp',
  'target.cpp',
  objects: operator_rows,
  # Compiling takes longer than replaying the seeds does.
  override_options: get_option('fuzzers') ? [] : unoptimised,
  implicit_include_directories: false,
  dependencies: core_dep.partial_dependency(compile_args: true, includes: true),
)

program = executable(
  'test_fuzz',
  'replay_test.cpp',
  override_options: unoptimised,
  implicit_include_directories: false,
  link_with: fuzz_targets,
  dependencies: [core_dep, gtest_dep],
)
test('fuzz', program, kwargs: test_options)

# Without libFuzzer its file is only listed, so that it is linted.
build_target(
  'fuzzer',
  'fuzzer.cpp',
  target_type: get_option('fuzzers') ? 'executable' : 'static_library',
  build_by_default: false,
  implicit_include_directories: false,
  link_with: fuzz_targets,
  dependencies: core_dep,
  # libFuzzer would put libstdc++ before ASan's shared library, which has to come first.
  link_args: ['-fsanitize=fuzzer', '-static-libsan'],
)
