sources = files(
  'compression.cpp',
  'gpu_group.cpp',
  'job.cpp',
  'keeper.cpp',
  'kvstore.cpp',
  'mpi/library.cpp',
  'mpi/mailbox.cpp',
  'mpi/sequence.cpp',
  'mpi/transfers.cpp',
  'mpi/world.cpp',
  'mpi/world_life.cpp',
  'servers.cpp',
  'sharing.cpp',
)

# capi/meson.build builds it, so that the plug-ins lie beside libcore.
mpi_plugin_source = files('mpi/plugin.c')
