project(
  'mxcore',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.3',
  default_options: [
    'c_std=c99',
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'b_ndebug=true',
    'warning_level=3',
  ],
)

cpp = meson.get_compiler('cpp')

add_project_arguments(
  '-Wshadow',
  # Leaving fields out of a designated initializer is how options take their defaults.
  '-Wno-missing-field-initializers',
  # Results must not depend on where the compiler chooses to fuse a multiplication with an addition.
  '-ffp-contract=off',
  language: ['c', 'cpp'],
)

root_include = include_directories('.')

# The CUDA plug-in and its stand-in for the tests both have these.
subdir('core/backends/cuda/kernels')

if get_option('cuda') != ''
  subdir('core/backends/cuda/plugin')
  if get_option('tests')
    subdir('tests/cuda')
  endif
  subdir_done()
endif

threads_dep = dependency('threads')
zlib_dep = dependency('zlib', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')
highway_dep = dependency('libhwy', version: '>=1.2', include_type: 'system')
jpeg_dep = dependency('libjpeg', version: '>=3', include_type: 'system')
png_dep = dependency('libpng', include_type: 'system')
webp_dep = dependency('libwebpdecoder', include_type: 'system')

# oneDNN and DLPack have no pkg-config files.
onednn_dep = cpp.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl_threadpool.h')
cpp.has_header('dlpack/dlpack.h', required: true)
dlpack_dep = declare_dependency()

# OpenCV's pkg-config file names every module, and we want two.
opencv_dep = declare_dependency(
  dependencies: [
    dependency('opencv4', include_type: 'system').partial_dependency(compile_args: true, includes: true),
    cpp.find_library('opencv_core'),
    cpp.find_library('opencv_imgproc'),
  ],
)

subdir('core')
subdir('capi')

if get_option('bindings')
  subdir('bindings')
endif
if get_option('examples')
  subdir('examples/c')
  subdir('benchmarks')
endif
if get_option('tests')
  gtest_dep = declare_dependency(
    dependencies: [dependency('gtest_main', include_type: 'system'), dependency('gmock', include_type: 'system')],
  )
  subdir('tests')
endif
