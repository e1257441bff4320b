# Each folder's meson.build sets `sources`, which become the program test_FOLDER. Tests run in the checkout's root.
test_options = {'workdir': meson.project_source_root(), 'protocol': 'gtest', 'timeout': 600}

# Optimising GoogleTest's macros takes far longer than it saves.
unoptimised = ['optimization=0']

subdir('core/support')
test_support = static_library(
  'support',
  sources,
  override_options: unoptimised,
  implicit_include_directories: false,
  dependencies: [core_dep.partial_dependency(compile_args: true, includes: true), gtest_dep],
)

foreach folder : core_folders
  # A folder's tests may set `up_to` to the last folder of core/ that they need, so that less is built for them.
  up_to = core_folders[-1]
  subdir('core' / folder)
  program = executable(
    'test_' + folder,
    sources,
    override_options: unoptimised,
    implicit_include_directories: false,
    link_with: test_support,
    dependencies: [core_up_to[up_to], gtest_dep],
  )
  test(folder, program, kwargs: test_options)
  if folder == 'operators'
    # The fuzzers make their seeds from these.
    operator_rows = program.extract_objects(row_sources)
  endif
endforeach

# These see only what a user sees: the public headers and the shared library.
subdir('capi')
program = executable(
  'test_capi',
  sources,
  override_options: unoptimised,
  include_directories: root_include,
  implicit_include_directories: false,
  dependencies: [libcore_dep, gtest_dep, threads_dep],
)
test('capi', program, kwargs: test_options)

subdir('gpu_plugin')
subdir('gpu_tables')

subdir('distributed')
subdir('exhaustion')
subdir('fuzz')
subdir('gpu')
subdir('languages')
subdir('manual')
subdir('peers')
subdir('properties')
subdir('saving')
