# The CUDA plug-in. The root's meson.build comes here, in place of all else, when the option `cuda` is set.

# nvcc compiles these, after those of ../kernels.
device_sources = files('variances.cu')
# These call the CUDA runtime and cuBLASLt.
host_sources = files('cublas.cpp', 'gpu_state.cpp', 'library.cpp', 'plugin.cpp', 'runtime.cpp', 'tuning.cpp')
# One list of each pair is linked. Only the first sees the library's header.
cudnn_sources = files(
  'cudnn/batch_norm.cpp',
  'cudnn/convolution.cpp',
  'cudnn/descriptor.cpp',
  'cudnn/engines.cpp',
  'cudnn/functions.cpp',
  'cudnn/kernels.cpp',
  'cudnn/pooling.cpp',
  'cudnn/recurrent.cpp',
)
no_cudnn_sources = files('no_cudnn.cpp')
nccl_sources = files('nccl.cpp')
no_nccl_sources = files('no_nccl.cpp')

fs = import('fs')
toolkit = get_option('cuda')
toolkit_target = toolkit / 'targets' / 'x86_64-linux'
cuda_runtime_dep = declare_dependency(
  compile_args: ['-isystem', toolkit_target / 'include'],
  dependencies: [
    cpp.find_library('cudart_static', dirs: toolkit_target / 'lib', static: true),
    cpp.find_library('dl'),
    cpp.find_library('rt'),
    dependency('threads'),
  ],
)
# conda-forge has cuDNN's and NCCL's headers here, apart from CUDA's.
optional_headers = ['-isystem', toolkit / 'include', '-isystem', toolkit_target / 'include']

nvcc = get_option('nvcc') != '' ? [get_option('nvcc')] : [toolkit / 'bin' / 'nvcc', '-ccbin', cpp.cmd_array()[-1]]
nvcc_args = [
  '-std=c++20',
  '-O2',
  '-DNDEBUG',
  '-I' + fs.relative_to(meson.project_source_root(), meson.project_build_root()),
  '--expt-relaxed-constexpr',
  # As on the host, results must not depend on where the compiler fuses a multiplication with an addition.
  '--fmad=false',
  # No kernel needs more than sm_80 has, so one PTX serves both chips, and the driver compiles it for later ones.
  '-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]',
  '-Xfatbin=-compress-all',
  '-Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-Wall,-Wextra,-Wno-missing-field-initializers',
]
if get_option('werror')
  nvcc_args += ['-Werror=all-warnings', '-Xcompiler=-Werror']
endif

# Meson's own rules for CUDA would refuse the kernels' files, which are also plain C++ and are named so.
device_objects = []
foreach source : cuda_kernel_sources + device_sources
  name = fs.relative_to(source, meson.current_source_dir() / '..').underscorify()
  device_objects += custom_target(
    name,
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: [nvcc, nvcc_args, '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '-x', 'cu', '-c', '@INPUT@'],
  )
endforeach

# Each part is compiled once, whichever plug-ins and tests link it.
part_sources = {
  'common': [host_sources, get_variable('cuda_kernel_host_sources', []), device_objects],
  'no_cudnn': no_cudnn_sources,
  'no_nccl': no_nccl_sources,
}
chosen_parts = ['common']
foreach library, sources : {'cudnn': cudnn_sources, 'nccl': nccl_sources}
  if cpp.has_header(library + '.h', args: optional_headers, required: get_option(library))
    part_sources += {library: sources}
    chosen_parts += library
  else
    chosen_parts += 'no_' + library
  endif
endforeach
cuda_parts = {}
foreach name, sources : part_sources
  cuda_parts += {
    name: static_library(
      'cuda_' + name,
      sources,
      cpp_args: name in ['cudnn', 'nccl'] ? optional_headers : [],
      include_directories: root_include,
      implicit_include_directories: false,
      dependencies: cuda_runtime_dep.partial_dependency(compile_args: true),
      gnu_symbol_visibility: 'inlineshidden',
      pic: true,
    ),
  }
endforeach

# The second shows that the plug-in needs neither library's header.
exports = meson.current_source_dir() / 'exports.map'
foreach name, parts : {'mxcore_cuda': chosen_parts, 'mxcore_cuda_plain': ['common', 'no_cudnn', 'no_nccl']}
  linked = []
  foreach part : parts
    linked += cuda_parts[part]
  endforeach
  shared_module(
    name,
    link_whole: linked,
    dependencies: cuda_runtime_dep,
    # The process may have another libstdc++ and another CUDA runtime, so ours are private.
    link_args: ['-static-libstdc++', '-Wl,--version-script=' + exports, '-Wl,-z,defs', '-Wl,-z,nodelete'],
    link_depends: exports,
    install: name == 'mxcore_cuda',
  )
  if name == 'mxcore_cuda'
    cuda_plugin_parts_dep = declare_dependency(
      compile_args: optional_headers,
      include_directories: root_include,
      link_whole: linked,
      dependencies: cuda_runtime_dep,
    )
  endif
endforeach
