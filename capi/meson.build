capi_include = include_directories('include')
version_script = meson.current_source_dir() / 'libcore.map'

# src/meson.build sets `sources`.
subdir('src')

# The MPI plug-in, once for each ABI that the MPI headers offer. It is not linked against MPI, which libcore finds later.
cc = meson.get_compiler('c')
mpi_plugins = []
foreach name, abi : {'mxcore_mpi_abi': ['MPI_ABI_VERSION', '-DMPI_ABI'], 'mxcore_mpich': ['MPICH_VERSION', []]}
  if cc.has_header_symbol('mpi.h', abi[0], args: abi[1])
    mpi_plugins += shared_module(
      name,
      mpi_plugin_source,
      c_args: ['-DCORE_MPI_UNLINKED', abi[1]],
      implicit_include_directories: false,
      gnu_symbol_visibility: 'hidden',
      install: true,
    )
  endif
endforeach

libcore = shared_library(
  'core',
  sources,
  soversion: 1,
  cpp_args: '-DMXCORE_VERSION="@0@"'.format(meson.project_version()),
  include_directories: capi_include,
  implicit_include_directories: false,
  dependencies: core_dep,
  gnu_symbol_visibility: 'inlineshidden',
  # The pool's threads outlive every handle, so dlclose must not unmap their code. For the wrapping, see
  # src/lasting_statics.cpp.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete', '-Wl,--wrap=__cxa_atexit'],
  # Whatever builds libcore so builds its plug-ins.
  link_depends: [version_script, mpi_plugins],
  install: true,
)
libcore_dep = declare_dependency(link_with: libcore, include_directories: capi_include)

install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
import('pkgconfig').generate(
  name: 'mxcore',
  description: 'Trains and serves neural networks',
  libraries: ['-L${libdir}', '-lcore'],
)
