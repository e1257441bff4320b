# Each name is a file here that defines LLVMFuzzerTestOneInput, and becomes the program fuzz_NAME.
fuzz_targets = []

foreach name : fuzz_targets
  # Without libFuzzer the files are only listed, so that they are linted.
  build_target(
    'fuzz_' + name,
    name + '.cpp',
    target_type: get_option('fuzzers') ? 'executable' : 'static_library',
    build_by_default: false,
    implicit_include_directories: false,
    dependencies: core_dep,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
